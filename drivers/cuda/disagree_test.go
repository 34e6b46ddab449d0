package cuda_test

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/testing/double"
)

func TestRanksOfOneProgramThatDisagreeAreToldThoughNCCLIsNot(t *testing.T) {
	t.Parallel()
	// In each call, odd is 1 on the last rank and 0 on the others.
	type args struct {
		s    *accel.Stream
		c    *accel.Comm
		x, y *accel.Buffer[int32]
		f    *accel.Buffer[float32]
		odd  int
	}
	operator := func(a args) error { return accel.AllReduce(a.s, a.c, a.y, a.x, accel.Min+accel.Op(a.odd)) }
	devs := openAll(t, double.Config{Devices: 3, SilentPeers: true})
	for want, call := range map[string]func(a args) error{
		`ranks 0, 1 called all-reduce \(min\) of 6 int32 at disagree_test.go:\d+, but rank 2 called all-reduce \(max\)`: operator,
		`rank 2 called all-reduce \(max\) of 6 int32 at disagree_test.go`: func(a args) error {
			g, err := a.c.Device().Capture(func(s *accel.Stream) error {
				a := a
				a.s = s
				return operator(a)
			})
			return cmp.Or(err, a.s.Replay(g), g.Close())
		},
		`rank 2 called all-reduce \(sum\) of 5 int32`: func(a args) error {
			return accel.AllReduce(a.s, a.c, a.y.Slice(a.odd, 6), a.x.Slice(a.odd, 6), accel.Sum)
		},
		`rank 2 called all-reduce \(sum\) of 6 float32`: func(a args) error {
			if a.odd == 1 {
				return accel.AllReduce(a.s, a.c, a.f, a.f, accel.Sum)
			}
			return accel.AllReduce(a.s, a.c, a.y, a.x, accel.Sum)
		},
		`rank 2 called reduce \(sum, root 1\)`: func(a args) error {
			// Rank 1 only sends, and may have done so before rank 2 calls. It fails at the barrier.
			return cmp.Or(accel.Reduce(a.s, a.c, a.y, a.x, accel.Sum, a.odd), accel.Barrier(a.s, a.c))
		},
		`rank 2 called all-to-all \(in place\)`: func(a args) error {
			return accel.AllToAll(a.s, a.c, []*accel.Buffer[int32]{a.y, a.x}[a.odd], a.x)
		},
		`rank 2 called all-gather-v of int32 with counts`: func(a args) error {
			return accel.AllGatherV(a.s, a.c, a.y, a.x.Slice(0, 2), []int{2 + a.odd, 2 - a.odd, 2})
		},
		`rank 0 receives 2 int32 from rank 2 .*, but rank 2 sends 3 int32 to rank 0`: func(a args) error {
			return accel.AllToAllV(a.s, a.c, a.y, a.x, []int{2, 2, 2}, []int{2 + a.odd, 2 - a.odd, 2})
		},
		`rank 0 receives 6 int32 from rank 2 .*, but rank 2 sends 6 float32 to rank 0`: func(a args) error {
			if a.odd == 1 {
				return accel.Exchange(a.s, a.c, accel.SendTo(a.f, 0), accel.SendTo(a.x, 1))
			}
			return accel.Recv(a.s, a.c, a.y, 2)
		},
		`from rank 2 .* after 0 collectives, but rank 2 sends .* after 1`: func(a args) error {
			if a.odd == 1 {
				return cmp.Or(accel.Barrier(a.s, a.c), accel.Send(a.s, a.c, a.x, 0))
			}
			return cmp.Or(accel.Recv(a.s, a.c, a.y, 2), accel.Barrier(a.s, a.c))
		},
	} {
		var all []args
		for rank, c := range newComms(t, devs...) {
			x, errX := accel.Alloc[int32](c.Device(), 6)
			y, errY := accel.Alloc[int32](c.Device(), 6)
			f, errF := accel.Alloc[float32](c.Device(), 6)
			require.NoError(t, cmp.Or(errX, errY, errF))
			all = append(all, args{newStream(t, c.Device()), c, x, y, f, rank / 2})
		}
		for _, a := range all {
			require.NoError(t, call(a), want)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		for _, a := range all {
			err := a.s.Sync(ctx)
			require.ErrorIs(t, err, status.InvalidUsage, want)
			assert.Regexp(t, want, err.Error())
			require.NoError(t, cmp.Or(a.x.Free(), a.y.Free(), a.f.Free(), a.c.Close(), a.s.Close()))
		}
		cancel()
	}
}
