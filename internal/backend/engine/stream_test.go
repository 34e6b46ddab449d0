package engine_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/testing/double"
)

func TestAFullQueueBlocksNeitherEarlierMarksNorOtherStreams(t *testing.T) {
	t.Parallel()
	r := newRig(t, double.CUDA, double.Config{QueueDepth: 4})
	first, openFirst, _ := r.gate()
	second, openSecond, _ := r.gate()
	blocked, other, word := r.stream(), r.stream(), r.alloc(4)

	// In one batch, so that the issuer is never idle.
	fills := slices.Repeat([]driver.Command{fill(word, driver.Int32, 1)}, 100)
	end := blocked.submit(slices.Concat([]driver.Command{first, mark, second}, fills, []driver.Command{mark})...)
	between := driver.Event{Seq: 2}
	require.NoError(t, other.sync(fill(r.alloc(4), driver.Int32, 2)))
	openFirst()
	require.NoError(t, blocked.await(between), "the issuer is inside the vendor's call")
	reached, _ := blocked.state()
	assert.Equal(t, between.Seq, reached)

	openSecond()
	require.NoError(t, blocked.await(end))
}

func TestAWaitHoldsUntilItsMarkHasBeenIssued(t *testing.T) {
	eachVendor(t, func(t *testing.T, v *double.Vendor) {
		r := newRig(t, v, double.Config{})
		source, waiter, other := r.stream(), r.stream(), r.stream()
		from, to := r.alloc(4), r.alloc(4)

		hold := source.submit(driver.Command{Kind: driver.Hold})
		filled := source.submit(fill(from, driver.Int32, 42), mark)
		copied := waiter.submit(waitFor(filled), copyTo(to, from), mark)
		for range 20 {
			require.NoError(t, other.sync(fill(r.alloc(4), driver.Int32, 0)))
		}
		reached, _ := waiter.state()
		assert.Zero(t, reached)

		r.Notify(driver.Notice{Kind: driver.Resume, Event: hold})
		require.NoError(t, waiter.await(copied))
		assert.Equal(t, []int32{42}, read[int32](waiter, to))
	})
}

func TestAFreeThatWaitsBlocksNoStream(t *testing.T) {
	t.Parallel()
	r := newRig(t, double.CUDA, double.Config{ExclusiveFree: true})
	block, open, started := r.gate()
	blocked, other, spare, word := r.stream(), r.stream(), r.alloc(4), r.alloc(4)
	end := blocked.submit(block, mark)
	require.Eventually(t, started, patience, time.Millisecond)

	freed := make(chan error)
	go func() { freed <- r.Release(t.Context(), spare.Memory) }()
	for range 200 {
		require.NoError(t, other.sync(fill(word, driver.Int32, 2)))
	}
	open()
	require.NoError(t, <-freed)
	require.NoError(t, blocked.await(end))
}

func TestManyStreamsPassOneTokenInOrder(t *testing.T) {
	eachVendor(t, func(t *testing.T, v *double.Vendor) {
		const hops = 600
		r := newRig(t, v, double.Config{QueueDepth: 8})
		lines := []*testStream{r.stream(), r.stream(), r.stream(), r.stream()}
		cells := r.alloc(4 * (hops + 1))
		random := rand.New(rand.NewPCG(1, 2))
		l := lines[0]
		last := l.submit(fill(cells, driver.Int32, 0), fill(part(cells, 0, 4), driver.Int32, 9), mark)
		for hop := range int64(hops) {
			if next := lines[random.IntN(len(lines))]; next != l {
				l = next
				l.submit(waitFor(last))
			}
			last = l.submit(copyTo(part(cells, 4*hop+4, 4), part(cells, 4*hop, 4)), mark)
			if random.IntN(4) == 0 {
				last = l.submit(mark) // one with no event of its own
			}
		}
		assert.Equal(t, slices.Repeat([]int32{9}, hops+1), read[int32](l, cells))
	})
}

func TestALaunchThatIsRefusedFailsItsStreamAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t, double.CUDA, double.Config{Failures: []double.Failure{{Function: "cuLaunchKernel", Status: 701, From: 2, To: 2}}})
	store := r.kernel(driver.FormatCUDA, nativeKernels, "store")
	failing, waiter, other, word := r.stream(), r.stream(), r.stream(), r.alloc(4)
	set := func(value uint64) driver.Command {
		return launch(store, driver.Arg{Buffer: word}, scalar(driver.Int32, value))
	}

	before := failing.submit(set(1), mark)
	after := failing.submit(set(2), set(3), mark)
	err := failing.await(after)
	require.ErrorIs(t, err, status.LaunchFailed)
	assert.ErrorContains(t, err, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES")
	assert.EqualValues(t, 3, failing.failedAt)

	require.NoError(t, waiter.sync(waitFor(before)))
	assert.Equal(t, err, waiter.sync(waitFor(after), set(4)))
	assert.Equal(t, []int32{1}, read[int32](other, word))
}

func TestAFaultSticks(t *testing.T) {
	t.Parallel()
	r := newRig(t, double.CUDA, double.Config{})
	s := r.stream()
	err := s.sync(launch(r.kernel(driver.FormatCUDA, nativeKernels, "store"), scalar(driver.Uint64, 8), scalar(driver.Int32, 1)))
	require.ErrorIs(t, err, status.KernelFault)
	assert.Equal(t, 700, status.From(err).Number)
	assert.Zero(t, s.failedAt, "the vendor does not say which launch it was")

	_, allocErr := r.Alloc(t.Context(), 1)
	assert.Equal(t, err, allocErr)
	_, healthErr := r.Health(t.Context())
	assert.Equal(t, err, healthErr)
	assert.NoError(t, openRig(t, r.double, 1).stream().sync(), "another device is not affected")
}

func TestAGoKernelsFaultNamesItsLaunch(t *testing.T) {
	eachVendor(t, func(t *testing.T, v *double.Vendor) {
		r := newRig(t, v, double.Config{})
		store, data := r.kernel(driver.FormatGo, goKernels, "Store"), driver.Arg{Buffer: r.alloc(16)}
		r.stream()
		s := r.stream()
		err := s.sync(launch(store, data, scalar(driver.Int64, 3)), launch(store, data, scalar(driver.Int64, 4)), launch(store, data, scalar(driver.Int64, 0)))
		require.ErrorIs(t, err, status.KernelFault)
		assert.ErrorContains(t, err, "test.src:6: kernel Store")
		assert.EqualValues(t, 2, s.failedAt)
	})
}

func TestAFailureOfNoStreamLosesTheDevice(t *testing.T) {
	t.Parallel()
	r := newRig(t, double.CUDA, double.Config{Failures: []double.Failure{{Function: "cuMemAlloc_v2", Status: 214, From: 1, To: 1}}})
	_, err := r.Alloc(t.Context(), 1)
	require.ErrorIs(t, err, status.DeviceLost)
	assert.Equal(t, err, <-r.lost)
}

func TestAWaitThatTimesOutIsMadeAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, double.MLU, double.Config{Failures: []double.Failure{
		{Function: "cnQueryNotifier", Status: 1, From: 1, To: 1 << 30},
		{Function: "cnWaitNotifier", Status: 100052, From: 1, To: 3},
	}})
	assert.NoError(t, r.stream().sync(fill(r.alloc(4), driver.Int32, 1)))
}

func TestIntervalsKeepTheirPrecisionAfterDays(t *testing.T) {
	eachVendor(t, func(t *testing.T, v *double.Vendor) {
		const day = 24 * time.Hour
		r := newRig(t, v, double.Config{})
		lines, data := []*testStream{r.stream(), r.stream()}, r.alloc(1<<16)
		timed := fill(data, driver.Int32, 1)
		timed.Timed = true
		for round := range 3 {
			for _, l := range lines {
				require.NoError(t, l.sync(timed, timed))
				first, second := l.intervals[l.submitted-2], l.intervals[l.submitted-1]
				// At this distance a float32 of milliseconds moves in steps of a quarter of a second.
				assert.Less(t, first.Start, first.End)
				assert.LessOrEqual(t, first.End, second.Start)
				assert.Less(t, second.Start, second.End)
				assert.WithinDuration(t, time.Now().Add(time.Duration(round)*30*day), time.Unix(0, second.End), patience)
			}
			r.double.SkipSeconds(t, int(30*day/time.Second))
		}
	})
}

func TestFillsOfEightBytes(t *testing.T) {
	eachVendor(t, func(t *testing.T, v *double.Vendor) {
		r := newRig(t, v, double.Config{})
		s := r.stream()
		for _, value := range []uint64{0x0102030405060708, 0xabcdef01abcdef01} {
			for _, n := range []int64{1, 2, 3, 1000, 1025} {
				data := r.alloc(8 * (n + 2))
				s.submit(fill(data, driver.Uint8, 0), fill(part(data, 8, 8*n), driver.Uint64, value))
				assert.Equal(t, slices.Concat([]uint64{0}, slices.Repeat([]uint64{value}, int(n)), []uint64{0}), read[uint64](s, data))
			}
		}
	})
}

func TestMemoryThatCannotBePinnedIsCopiedAllTheSame(t *testing.T) {
	refusal := double.Config{Failures: []double.Failure{{Function: "cuMemHostRegister_v2", Status: 801, From: 1, To: 1 << 30}}}
	for v, config := range map[*double.Vendor]double.Config{double.CUDA: refusal, double.MLU: {}} {
		t.Run(v.Driver, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, v, config)
			s := r.stream()
			for _, size := range []int64{1, 1 << 20, 3<<20 + 5} {
				in, sent := r.pin(size + 3)
				middle, _ := r.pin(size)
				out, received := r.pin(size)
				_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
				data := r.alloc(size)
				require.NoError(t, s.sync(copyTo(data, part(in, 3, size)), copyTo(middle, data), copyTo(out, middle)))
				assert.True(t, bytes.Equal(sent[3:], received), "%d bytes", size)
			}

			host, _ := r.pin(16)
			err := s.sync(launch(r.kernel(driver.FormatGo, goKernels, "Store"), driver.Arg{Buffer: host}, scalar(driver.Int64, 0)))
			assert.ErrorIs(t, err, status.Unsupported)
		})
	}
}

func TestCloseGivesEverythingBack(t *testing.T) {
	eachVendor(t, func(t *testing.T, v *double.Vendor) {
		rigs, comms := join(t, double.New(t, v, double.Config{}), 2)
		for rank, r := range rigs {
			host, _ := r.pin(16)
			data, s := r.alloc(16), r.stream()
			store := launch(r.kernel(driver.FormatGo, goKernels, "Store"), driver.Arg{Buffer: data}, scalar(driver.Int64, 0))
			require.NoError(t, s.sync(store, copyTo(host, data)))
			r.stream().submit(driver.Command{Kind: driver.Hold}, store, mark)
			if rank == 0 {
				s.submit(barrier(comms[rank]), mark) // which rank 1 never reaches
			}
		}
		assert.Positive(t, rigs[0].double.Objects(t))
		for _, r := range rigs {
			require.NoError(t, r.Close())
			_, err := r.Alloc(t.Context(), 1)
			assert.ErrorIs(t, err, status.InvalidUsage)
		}
		assert.Zero(t, rigs[0].double.Objects(t))
	})
}
