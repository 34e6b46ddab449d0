package sim_test

import (
	"errors"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
)

// nextLine returns how messages name the line after the caller's.
func nextLine() string {
	_, file, line, _ := runtime.Caller(1)
	return status.Site{File: file, Line: line + 1}.String()
}

func TestRaceBetweenStreams(t *testing.T) {
	r := newRig(t, "sim")
	x, y := r.filled(1000), r.filled(1000)
	other := r.newStream("other")
	first := nextLine()
	require.NoError(t, r.s.Launch(r.kernel("Every"), accel.Threads(1000), x, 0, 1))
	second := nextLine()
	require.NoError(t, accel.Copy(other, y.Slice(0, 10), x.Slice(500, 510)))

	err := r.syncWith(other)
	require.ErrorIs(t, err, status.InvalidUsage)
	assert.ErrorContains(t, err, "copy at "+second+` on stream "other" reads`)
	assert.ErrorContains(t, err, "launch Every at "+first+` on stream "main", at k.go:13, writes`)
}

// syncWith waits for two streams. A machine that stalls may have either report their race.
func (r *rig) syncWith(other *accel.Stream) error {
	return errors.Join(other.Sync(r.t.Context()), r.s.Sync(r.t.Context()))
}

func TestRacesDoNotDependOnTiming(t *testing.T) {
	for name, race := range map[string]func(r *rig, x *accel.Buffer[float32], other *accel.Stream) error{
		"the first has ended, but the program was not told": func(r *rig, x *accel.Buffer[float32], other *accel.Stream) error {
			require.NoError(t, x.Fill(r.s, 1)) // so small that it runs at once
			return x.Fill(other, 2)
		},
		"the program is told only after it queued the second": func(r *rig, x *accel.Buffer[float32], other *accel.Stream) error {
			release, err := other.Hold()
			require.NoError(t, err)
			defer release()
			require.NoError(t, x.Fill(r.s, 1))
			require.NoError(t, x.Fill(other, 2))
			return r.s.Sync(t.Context())
		},
		"the first is held up, so the second reads unwritten memory": func(r *rig, x *accel.Buffer[float32], other *accel.Stream) error {
			release, err := r.s.Hold()
			require.NoError(t, err)
			t.Cleanup(release)
			require.NoError(t, x.Fill(r.s, 1))
			return other.Launch(r.kernel("Saxpy"), accel.Threads(8), 1, x, x)
		},
		"the event was recorded too early": func(r *rig, x *accel.Buffer[float32], other *accel.Stream) error {
			e, err := r.s.Record()
			require.NoError(t, err)
			require.NoError(t, x.Fill(r.s, 1))
			require.NoError(t, other.Wait(e))
			return other.Launch(r.kernel("Every"), accel.Threads(8), x, 0, 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "sim,inprocess=1")
			other := r.newStream("other")
			require.NoError(t, race(r, r.alloc(8), other))
			err := other.Sync(t.Context())
			require.ErrorIs(t, err, status.InvalidUsage)
			assert.ErrorContains(t, err, "race between streams")
		})
	}
}

func TestRaceOnHostMemory(t *testing.T) {
	r := newRig(t, "sim,inprocess=1")
	x, y, other := r.filled(8), r.alloc(8), r.newStream("")
	host, err := accel.AllocHost[float32](r.dev, 8)
	require.NoError(t, err)
	defer func() { require.NoError(t, host.Free()) }()
	require.NoError(t, accel.Copy(r.s, y, host), "the program may have written it")
	require.NoError(t, accel.Copy(other, host, x))
	assert.ErrorContains(t, r.syncWith(other), "race between streams")
}

func TestOrderedStreamsDoNotRace(t *testing.T) {
	r := newRig(t, "sim")
	x, a, b, c := r.alloc(3000), r.s, r.newStream(""), r.newStream("")
	after := func(s, first *accel.Stream) {
		e, err := first.Record()
		require.NoError(t, err)
		require.NoError(t, s.Wait(e))
	}
	every := r.kernel("Every")

	// Interleaved elements of one buffer, and neighbouring ranges.
	require.NoError(t, a.Launch(every, accel.Threads(1000), x.Slice(0, 2000), 0, 2))
	require.NoError(t, b.Launch(every, accel.Threads(1000), x.Slice(0, 2000), 1, 2))
	require.NoError(t, x.Slice(2000, 3000).Fill(c, 1))
	// A chain of events, one of a stream that has been closed.
	after(b, a)
	after(c, b)
	require.NoError(t, b.Close())
	require.NoError(t, c.Launch(r.kernel("Saxpy"), accel.Threads(3000), 1, x, x))
	// A returned Read orders too, and then any number may read.
	got := make([]float32, 3000)
	require.NoError(t, x.Read(t.Context(), c, got))
	assert.Equal(t, slices.Repeat([]float32{2}, 3000), got)
	require.NoError(t, accel.Copy(c, r.alloc(3000), x))
	require.NoError(t, x.Read(t.Context(), a, got))
	require.NoError(t, c.Sync(t.Context()))
	require.NoError(t, x.Fill(a, 0))
	// Atomic operations need no order.
	require.NoError(t, a.Sync(t.Context()))
	require.NoError(t, a.Launch(r.kernel("Count"), accel.Threads(256), x))
	require.NoError(t, c.Launch(r.kernel("Count"), accel.Threads(256), x))
	require.NoError(t, a.Sync(t.Context()))
	require.NoError(t, c.Sync(t.Context()))
}

func TestCopyOfUnwrittenMemory(t *testing.T) {
	r := newRig(t, "sim")
	x := r.alloc(100)
	require.NoError(t, x.Slice(0, 60).Fill(r.s, 1))
	require.NoError(t, x.Slice(0, 60).Read(t.Context(), r.s, make([]float32, 60)))
	line := nextLine()
	err := x.Read(t.Context(), r.s, make([]float32, 100))
	require.ErrorIs(t, err, status.InvalidUsage)
	assert.ErrorContains(t, err, "copy at "+line+" reads memory that was never written: byte 240 of 400")
	assert.NoError(t, r.dev.Err())
}

func TestRecycledMemoryIsUnwrittenAgain(t *testing.T) {
	r := newRig(t, "sim")
	require.NoError(t, r.filled(64).Free())
	x := r.alloc(64)
	require.NoError(t, r.s.Launch(r.kernel("Saxpy"), accel.Threads(64), 1, x, x))
	err := r.s.Sync(t.Context())
	require.ErrorIs(t, err, status.KernelFault)
	assert.ErrorContains(t, err, "never written")
}

func TestCollectiveOfUnwrittenMemory(t *testing.T) {
	rigs := []*rig{newRig(t, "sim:0,inprocess=1"), newRig(t, "sim:1,inprocess=1")}
	comms, err := accel.NewComms(t.Context(), []*accel.Device{rigs[0].dev, rigs[1].dev})
	require.NoError(t, err)
	for i, x := range []*accel.Buffer[float32]{rigs[0].filled(8), rigs[1].alloc(8)} {
		require.NoError(t, accel.AllReduce(rigs[i].s, comms[i], x, x, accel.Sum))
	}
	require.ErrorIs(t, rigs[0].s.Sync(t.Context()), status.Remote)
	assert.ErrorContains(t, rigs[1].s.Sync(t.Context()), "reads memory that was never written")
}

func TestStrictCanBeTurnedOff(t *testing.T) {
	r := newRig(t, "sim,strict=0")
	x, other := r.alloc(8), r.newStream("")
	require.NoError(t, r.s.Launch(r.kernel("Saxpy"), accel.Threads(8), 1, x, x))
	require.NoError(t, x.Fill(other, 1))
	require.NoError(t, r.s.Sync(t.Context()))
	require.NoError(t, other.Sync(t.Context()))
}

func TestLargeBufferTouchedSparsely(t *testing.T) {
	r := newRig(t, "sim,inprocess=1")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	const n, stride = 3 << 30, 1 << 25
	x := r.alloc(n)
	require.NoError(t, r.s.Launch(r.kernel("Every"), accel.Threads(n/stride), x, stride-1, stride))
	require.NoError(t, r.s.Sync(t.Context()))
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(16<<20))

	got := make([]float32, 1)
	require.NoError(t, x.Slice(n-1, n).Read(t.Context(), r.s, got))
	assert.Equal(t, []float32{1}, got)
	assert.ErrorContains(t, x.Slice(n-2, n-1).Read(t.Context(), r.s, got), "never written")
}

func TestKernelReadsAreTrackedByTheElement(t *testing.T) {
	r := newRig(t, "sim,inprocess=1")
	x, other := r.filled(5000), r.newStream("")
	sampleAndFill := func(end int) error {
		require.NoError(t, r.s.Launch(r.kernel("Sample"), accel.Threads(500), r.alloc(500), x, 10))
		require.NoError(t, x.Slice(4001, end).Fill(other, 2))
		return r.syncWith(other)
	}
	require.NoError(t, sampleAndFill(4010))
	assert.ErrorContains(t, sampleAndFill(4011), "race between streams")
}

func TestScatteredReadOfPartlyWrittenMemory(t *testing.T) {
	r := newRig(t, "sim,inprocess=1")
	x := r.alloc(5000)
	require.NoError(t, x.Slice(0, 2000).Fill(r.s, 1))
	require.NoError(t, r.s.Launch(r.kernel("Sample"), accel.Threads(200), r.alloc(200), x, 10))
	require.NoError(t, r.s.Sync(t.Context()))
	require.NoError(t, r.s.Launch(r.kernel("Sample"), accel.Threads(201), r.alloc(201), x, 10))
	assert.ErrorContains(t, r.s.Sync(t.Context()), "reads x[2000], which was never written")
}

// Each step forks a stream, on one of two devices, and only the chain of events orders the steps.
func TestLongChainsOfEventsOrder(t *testing.T) {
	for _, address := range []string{"sim", "sim,inprocess=1"} {
		r, far := newRig(t, address), newRig(t, address)
		x, y, last := r.alloc(8), r.alloc(8), r.newStream("")
		require.NoError(t, x.Fill(last, 1))
		for step := range 200 {
			on := []*rig{r, r, far}[step%3]
			next := on.newStream("")
			r.after(next, last)
			if on == r {
				require.NoError(t, y.Fill(next, 2))
			}
			require.NoError(t, last.Close())
			last = next
		}
		r.after(r.s, last)
		require.NoError(t, x.Read(t.Context(), r.s, make([]float32, 8)))
		other := r.newStream("")
		require.NoError(t, accel.Copy(other, y, x), "the Read has shown that all steps ended")
		require.NoError(t, other.Sync(t.Context()))
	}
}

func TestAWriteRacesWithAScatteredReadLongBefore(t *testing.T) {
	r := newRig(t, "sim,inprocess=1")
	x, rows, other := r.filled(1<<16), r.alloc(50), r.newStream("")
	first := nextLine()
	require.NoError(t, r.s.Launch(r.kernel("Sample"), accel.Threads(50), rows, x.Slice(1, 1<<16), 1000))
	for i := range 500 {
		require.NoError(t, r.s.Launch(r.kernel("Sample"), accel.Threads(50), rows, x.Slice(2+i, 1<<16), 1000))
	}
	require.NoError(t, x.Slice(7000, 7001).Fill(other, 2))
	require.NoError(t, other.Sync(t.Context()), "no launch reads that element")
	require.NoError(t, x.Slice(7001, 7002).Fill(other, 2))
	assert.ErrorContains(t, r.syncWith(other), "launch Sample at "+first)
}
