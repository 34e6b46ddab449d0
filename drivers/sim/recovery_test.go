package sim_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
)

// lonelyRank returns a rig, and the communicator of two in which it is the only rank that ever comes.
func lonelyRank(t *testing.T, address string) (*rig, *accel.Comm) {
	r := newRig(t, address)
	comms, err := accel.NewComms(t.Context(), []*accel.Device{r.dev, newRig(t, address).dev})
	require.NoError(t, err)
	return r, comms[0]
}

func (r *rig) after(s, first *accel.Stream) {
	e, err := first.Record()
	require.NoError(r.t, err)
	require.NoError(r.t, s.Wait(e))
}

func TestRecoveryAfterATimeoutIsNoRace(t *testing.T) {
	for _, address := range []string{"sim", "sim,inprocess=1"} {
		r, comm := lonelyRank(t, address)
		gradient, weights, compute := r.alloc(64), r.alloc(64), r.newStream("compute")
		require.NoError(t, gradient.Fill(compute, 1))
		r.after(r.s, compute)
		require.NoError(t, accel.AllReduce(r.s, comm, gradient, gradient, accel.Sum))
		require.NoError(t, weights.Fill(compute, 1))
		r.after(compute, r.s)
		require.NoError(t, compute.Launch(r.kernel("Saxpy"), accel.Threads(64), 1, gradient, weights))
		brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		require.ErrorIs(t, compute.Sync(brief), status.Timeout)
		cancel()

		require.NoError(t, comm.Abort())
		require.NoError(t, comm.Close())
		require.NoError(t, compute.Close())
		require.NoError(t, r.s.Close())

		s := r.newStream("next")
		require.NoError(t, gradient.Fill(s, 2))
		require.NoError(t, weights.Fill(s, 3))
		comms, err := accel.NewComms(t.Context(), []*accel.Device{r.dev})
		require.NoError(t, err)
		require.NoError(t, accel.AllReduce(s, comms[0], gradient, gradient, accel.Sum))
		require.NoError(t, s.Sync(t.Context()))
	}
}

func TestAnAbortOrdersOnlyTheStreamsThatItMet(t *testing.T) {
	r, comm := lonelyRank(t, "sim,inprocess=1")
	x, y, bystander := r.filled(8), r.alloc(8), r.newStream("bystander")
	release, err := r.s.Hold()
	require.NoError(t, err)
	defer release()
	require.NoError(t, accel.AllReduce(r.s, comm, x, x, accel.Sum))
	require.NoError(t, y.Fill(bystander, 1))
	require.NoError(t, comm.Abort())
	require.NoError(t, r.s.Close(), "it does not wait for a Hold")
	require.NoError(t, bystander.Close())

	s := r.newStream("next")
	require.NoError(t, y.Fill(s, 2))
	assert.ErrorContains(t, s.Sync(t.Context()), "race between streams")
}
