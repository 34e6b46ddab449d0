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

// closeInTime closes a device, and fails the test if that hangs.
func (r *rig) closeInTime() {
	closed := make(chan error, 1)
	go func() { closed <- r.Close() }()
	select {
	case err := <-closed:
		assert.NoError(r, err)
	case <-time.After(patience):
		assert.Fail(r, "Close did not return")
	}
}

func TestCloseLeavesBehindAJoinThatCannotBeInterrupted(t *testing.T) {
	for _, v := range []*double.Vendor{double.HIP, double.MLU} {
		t.Run(v.Driver, func(t *testing.T) {
			t.Parallel()
			d := double.New(t, v, double.Config{BlockingJoin: true})
			r, late := openRig(t, d, 0), openRig(t, d, 1)
			id, err := r.communicator().NewCommID(t.Context())
			require.NoError(t, err)
			s, word := r.stream(), r.alloc(4)
			before := d.Objects(t)
			ctx, cancel := context.WithCancel(t.Context())
			joined := make(chan error)
			go func() {
				_, err := r.communicator().Join(ctx, id, 0, 2)
				joined <- err
			}()
			// A word of scratch memory, and then the communicator.
			require.Eventually(t, func() bool { return d.Objects(t) == before+2 }, patience, time.Millisecond)
			cancel()
			assert.ErrorIs(t, <-joined, status.Canceled)
			assert.NoError(t, s.sync(copyTo(r.alloc(4), word)), "the device goes on")
			r.closeInTime()

			// The call that was left behind ends once the other rank comes, and aborts its communicator.
			comm, err := late.communicator().Join(t.Context(), id, 1, 2)
			if v == double.HIP { // whose ranks connect as they join
				assert.ErrorIs(t, err, status.Remote)
				return
			}
			require.NoError(t, err)
			assert.ErrorIs(t, late.stream().sync(barrier(comm)), status.Remote)
		})
	}
}

func TestAnAbortThatWaitsForTheOtherRanksFailsTheDeviceInTheEnd(t *testing.T) {
	t.Parallel()
	rigs, comms := join(t, double.New(t, double.MLU, double.Config{CliqueAbort: true}), 3)
	defer func() { assert.NoError(t, rigs[2].communicator().Abort(t.Context(), comms[2])) }()
	busy, idle := rigs[0], rigs[1]
	require.NoError(t, idle.communicator().Abort(t.Context(), comms[1]))
	s := busy.stream()
	exchange := func(rank int, transfers ...driver.Transfer) driver.Command {
		return driver.Command{Kind: driver.RunCollective, Collective: driver.Collective{Comm: comms[rank], Kind: driver.Exchange, Transfers: transfers}}
	}
	// Rank 2 takes what rank 0 sends, which shows that the operation is on the device, and never answers.
	end := s.submit(exchange(0, driver.Transfer{Peer: 2, Buffer: busy.alloc(4)}, driver.Transfer{Peer: 2, Receive: true, Buffer: busy.alloc(4)}), mark)
	require.NoError(t, rigs[2].stream().sync(exchange(2, driver.Transfer{Peer: 0, Receive: true, Buffer: rigs[2].alloc(4)})))
	require.NoError(t, busy.communicator().Abort(t.Context(), comms[0]))

	err := s.await(end)
	assert.ErrorIs(t, err, status.DeviceLost)
	assert.ErrorContains(t, err, "the other ranks")

	assert.NoError(t, idle.stream().sync(copyTo(idle.alloc(4), idle.alloc(4))), "no stream of this rank was held up")
	idle.closeInTime()
}
