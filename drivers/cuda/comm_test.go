package cuda_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/internal/testing/double"
	"github.com/accelkit/accelkit/internal/testing/testenv"
)

// NCCL connects all of a group's new peers before it moves any data.
func TestAnExchangeSendsBeforeItsPeerHasBegunToAnswer(t *testing.T) {
	t.Parallel()
	for _, size := range []int{2, 3} {
		devs := openAll(t, double.Config{Devices: size})
		comms := newComms(t, devs...)
		ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
		defer cancel()
		s, out, back := newStream(t, devs[0]), alloc(t, devs[0], 1), alloc(t, devs[0], 1)
		require.NoError(t, out.Fill(s, 7))
		require.NoError(t, accel.Exchange(s, comms[0], accel.SendTo(out, 1), accel.RecvFrom(back, size-1)))
		for rank := 1; rank < size; rank++ {
			s, token := newStream(t, devs[rank]), alloc(t, devs[rank], 1)
			require.NoError(t, accel.Recv(s, comms[rank], token, rank-1))
			require.NoError(t, s.Sync(ctx))
			require.NoError(t, accel.Send(s, comms[rank], token, (rank+1)%size))
		}
		assert.Equal(t, []uint64{7}, read(t, s, back))
	}
}

func TestJoinAndSplitDoNotWaitBehindAPendingReceive(t *testing.T) {
	t.Parallel()
	devs := openAll(t, double.Config{Devices: 2, LoadsWait: true})
	finish := startReceive(t, newComms(t, devs...), newStream(t, devs[0]), newStream(t, devs[1]))

	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	comms, err := accel.NewComms(ctx, devs)
	require.NoError(t, err)
	halves := make([]*accel.Comm, len(comms))
	var ranks errgroup.Group
	for rank, comm := range comms {
		ranks.Go(func() (err error) {
			halves[rank], err = comm.Split(ctx, rank, 0)
			return err
		})
	}
	require.NoError(t, ranks.Wait())
	finish()

	// The kernels that they share outlast any one of them.
	require.NoError(t, comms[0].Close())
	s := newStream(t, devs[0])
	values, err := accel.Alloc[int16](devs[0], 1)
	require.NoError(t, err)
	require.NoError(t, values.Fill(s, 3))
	require.NoError(t, accel.AllReduce(s, halves[0], values, values, accel.Avg))
	got := make([]int16, 1)
	require.NoError(t, values.Read(ctx, s, got))
	assert.Equal(t, []int16{3}, got)
}
