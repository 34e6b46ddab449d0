package sim_test

import (
	"context"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
)

// Rank 1 spends much of a run of all-reduces writing to rank 0, so some rounds stop it in a write.
func TestAStoppedRankOverwritesNothingWhenItContinues(t *testing.T) {
	const n = 4 << 20
	for round := range 6 {
		keepBuffer, address := round%2 == 0, []string{"sim", "sim,strict=0"}[min(round/2, 1)]
		rigs := []*rig{newRig(t, address), newRig(t, address)}
		comms, err := accel.NewComms(t.Context(), []*accel.Device{rigs[0].dev, rigs[1].dev})
		require.NoError(t, err)
		buffers := []*accel.Buffer[float32]{rigs[0].filled(n), rigs[1].filled(n)}
		var underWay *accel.Event
		for i := range 300 {
			for rank, r := range rigs {
				require.NoError(t, accel.AllReduce(r.s, comms[rank], buffers[rank], buffers[rank], accel.Max))
			}
			if i == 2 {
				underWay, err = rigs[0].s.Record()
				require.NoError(t, err)
			}
		}
		require.NoError(t, underWay.Sync(t.Context()))
		time.Sleep(time.Duration(1+round) * time.Millisecond) // to stop it at different points
		r, x, pid := rigs[0], buffers[0], rigs[1].dev.PID()
		require.NoError(t, syscall.Kill(pid, syscall.SIGSTOP))
		resume := func() { _ = syscall.Kill(pid, syscall.SIGCONT) } // a process that has gone needs none
		t.Cleanup(resume)

		// Abort tells the other ranks of this program too, which takes until they answer.
		aborted := make(chan error, 1)
		brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		_ = r.s.Sync(brief) // it succeeds only if the run ended before the stop
		cancel()
		go func() { aborted <- comms[0].Abort() }()
		if err := r.s.Sync(t.Context()); err != nil {
			require.ErrorIs(t, err, status.Canceled)
		}
		if !keepBuffer {
			require.NoError(t, x.Free())
			require.NoError(t, r.dev.Trim(t.Context()))
			x = r.alloc(n)
		}
		s := r.newStream("next")
		require.NoError(t, x.Fill(s, 7))
		require.NoError(t, s.Sync(t.Context()))

		resume()
		require.NoError(t, <-aborted)
		_ = rigs[1].s.Sync(t.Context()) // however it ends, it writes no more
		got := make([]float32, n)
		require.NoError(t, x.Read(t.Context(), s, got))
		require.Equal(t, -1, slices.IndexFunc(got, func(v float32) bool { return v != 7 }), "round %d", round)
	}
}
