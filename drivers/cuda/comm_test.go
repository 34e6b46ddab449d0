package cuda_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
