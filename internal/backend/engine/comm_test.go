package engine_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/testing/double"
)

func barrier(comm driver.Handle) driver.Command {
	return driver.Command{Kind: driver.RunCollective, Collective: driver.Collective{Comm: comm, Kind: driver.Barrier, Number: 5}}
}

func (r *rig) awaitRunning(comm driver.Handle) {
	require.Eventually(r, func() bool {
		waiting, err := r.communicator().Waiting(r.Context(), comm)
		return err == nil && waiting.Number == 5
	}, patience, time.Millisecond)
}

func TestAbortEndsAnOperationAndTheOtherRankLearnsOfIt(t *testing.T) {
	eachVendor(t, func(t *testing.T, v *double.Vendor) {
		rigs, comms := join(t, double.New(t, v, double.Config{QueueDepth: 4}), 2)
		s, waiter, word := rigs[0].stream(), rigs[0].stream(), rigs[0].alloc(4)
		stuck := s.submit(barrier(comms[0]), mark)
		// The device is told to wait before anyone knows that the operation fails.
		after := waiter.submit(waitFor(stuck), fill(word, driver.Int32, 1), mark)
		rigs[0].awaitRunning(comms[0])
		require.NoError(t, rigs[0].communicator().Abort(t.Context(), comms[0]))

		assert.ErrorIs(t, s.await(stuck), status.Canceled)
		assert.ErrorIs(t, waiter.await(after), status.Canceled)
		assert.EqualValues(t, 1, waiter.failedAt)
		assert.NoError(t, rigs[0].stream().sync(fill(word, driver.Int32, 2)), "the device goes on")

		err := rigs[1].stream().sync(barrier(comms[1]), barrier(comms[1]))
		assert.ErrorIs(t, err, status.Remote)
		assert.NotEmpty(t, status.From(err).Family)
	})
}

func TestAbortEndsACallThatIsStuckOnAFullQueue(t *testing.T) {
	t.Parallel()
	rigs, comms := join(t, double.New(t, double.MLU, double.Config{QueueDepth: 2}), 2)
	s := rigs[0].stream()
	end := s.submit(barrier(comms[0]), barrier(comms[0]), barrier(comms[0]), mark)
	rigs[0].awaitRunning(comms[0])
	require.NoError(t, rigs[0].communicator().Abort(t.Context(), comms[0]))
	assert.ErrorIs(t, s.await(end), status.Canceled)
}

func TestAnAbortIsReportedOnlyOnceTheLibraryHasLetGo(t *testing.T) {
	t.Parallel()
	// The first poll is for joining. After it the library stays "in progress", as when a peer does not connect.
	d := double.New(t, double.CUDA, double.Config{Failures: []double.Failure{{Function: "ncclCommGetAsyncError", Status: 7, From: 2, To: 1 << 30}}})
	rigs, comms := join(t, d, 1)
	s := rigs[0].stream()
	end := s.submit(barrier(comms[0]), mark)
	require.Eventually(t, func() bool { return d.Connecting(t) == 1 }, patience, time.Millisecond)
	require.NoError(t, rigs[0].communicator().Abort(t.Context(), comms[0]))
	assert.ErrorIs(t, s.await(end), status.Canceled)
	assert.Zero(t, d.Connecting(t), "the library could still launch on the operation's buffers")
}

func TestAStreamTakesTurnsWithTwoCommunicators(t *testing.T) {
	t.Parallel()
	rigs, first := join(t, double.New(t, double.CUDA, double.Config{}), 1)
	second := rejoin(t, rigs)
	assert.NoError(t, rigs[0].stream().sync(barrier(first[0]), barrier(second[0]), barrier(first[0])))
}

// A vendor's free waits for the device and lets nothing be queued meanwhile, which
// would be for good if it came after an operation whose peer waits for other work.
func TestNoFreeComesBehindAnOperationThatWaitsForItsPeer(t *testing.T) {
	for _, what := range []string{"memory", "module", "communicator"} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			rigs, comms := join(t, double.New(t, double.CUDA, double.Config{ExclusiveFree: true}), 2)
			r := rigs[0]
			module, err := r.load(driver.FormatCUDA, nativeKernels)
			require.NoError(t, err)
			spare := map[string]driver.Handle{"memory": r.alloc(4).Memory, "module": module, "communicator": rejoin(t, rigs)[0]}[what]
			busy, waiting, other, word := r.stream(), r.stream(), r.stream(), r.alloc(4)
			goesOn := func() {
				for range 200 {
					require.NoError(t, other.sync(fill(word, driver.Int32, 1)))
				}
			}
			block, open, started := r.gate()
			busy.submit(block)
			require.Eventually(t, started, patience, time.Millisecond)

			freed := make(chan error, 1)
			go func() { freed <- r.Release(t.Context(), spare) }()
			goesOn()
			end := waiting.submit(barrier(comms[0]), mark)
			r.awaitRunning(comms[0])
			goesOn()
			open()
			goesOn()

			require.NoError(t, rigs[1].stream().sync(barrier(comms[1])))
			require.NoError(t, waiting.await(end))
			require.NoError(t, <-freed)
		})
	}
}

func TestAStreamThatSkipsAnOperationAbortsItsCommunicator(t *testing.T) {
	t.Parallel()
	rigs, comms := join(t, double.New(t, double.HIP, double.Config{}), 2)
	s := rigs[0].stream()
	rigs[0].Notify(driver.Notice{Kind: driver.Abandon, Event: s.submit(driver.Command{Kind: driver.Hold})})
	require.Error(t, s.sync(barrier(comms[0])))
	assert.ErrorIs(t, rigs[1].stream().sync(barrier(comms[1])), status.Remote)
}

func TestJoinEndsWithItsContext(t *testing.T) {
	t.Parallel()
	r := newRig(t, double.CUDA, double.Config{})
	id, err := r.communicator().NewCommID(t.Context())
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err = r.communicator().Join(ctx, id, 0, 2)
	assert.ErrorIs(t, err, status.Timeout)

	_, err = r.communicator().Join(t.Context(), id[:100], 0, 2)
	assert.ErrorIs(t, err, status.InvalidArgument)
	require.NoError(t, r.Close())
	assert.Zero(t, r.double.Objects(t))
}

func TestAFailureCarriesTheLibrarysAccountOfIt(t *testing.T) {
	t.Parallel()
	d := double.New(t, double.HIP, double.Config{})
	a, b := openRig(t, d, 0), openRig(t, d, 0)
	id, err := a.communicator().NewCommID(t.Context())
	require.NoError(t, err)
	errs := make(chan error)
	for rank, r := range []*rig{a, b} {
		go func() {
			_, err := r.communicator().Join(t.Context(), id, rank, 2)
			errs <- err
		}()
	}
	for range 2 {
		assert.Regexp(t, `RCCL error\(5\), ncclInvalidUsage.*two ranks are on one device`, (<-errs).Error())
	}
}

func TestRanksInOneProcessHaveNoSymmetricMemory(t *testing.T) {
	t.Parallel()
	rigs, comms := join(t, double.New(t, double.CUDA, double.Config{}), 2)
	errs := make(chan error)
	for rank, r := range rigs {
		go func() {
			_, err := r.Device.(driver.SymmetricAllocator).AllocSymmetric(t.Context(), comms[rank], 8)
			errs <- err
		}()
	}
	for range rigs {
		err := <-errs
		assert.ErrorIs(t, err, status.Unsupported)
		assert.ErrorContains(t, err, "inprocess=1")
	}
}

func TestASymmetricBarrierBeforeAnyAllocationIsNamedWhileItWaits(t *testing.T) {
	t.Parallel()
	rigs, comms := join(t, double.New(t, double.CUDA, double.Config{}), 2)
	rigs[0].stream().submit(driver.Command{
		Kind: driver.SymmetricBarrier, Remote: driver.Remote{Comm: comms[0]}, Collective: driver.Collective{Number: 5},
	})
	rigs[0].awaitRunning(comms[0])
}
