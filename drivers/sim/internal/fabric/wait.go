package fabric

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/shm"
	"github.com/accelkit/accelkit/internal/spin"
)

// stallCheckInterval is how often a waiting rank looks for a reason why the wait will never end.
const stallCheckInterval = 25 * time.Millisecond

// await waits until ready, and reports false if the communicator fails first.
// Now and then it calls patrol, which may fail the communicator.
func (c *Comm) await(ctx context.Context, ready func() bool, checkStall func()) bool {
	return c.awaitWith(ctx, &c.crowd, c.ownCounters.mainBell(), ready, checkStall)
}

func (c *Comm) awaitWith(ctx context.Context, crowd *spin.Crowd, bell shm.Bell, ready func() bool, checkStall func()) bool {
	reached := false
	over := func() bool {
		reached = reached || ready()
		return reached || c.stopped()
	}
	if !crowd.Until(over) {
		for last := time.Now(); !over(); {
			bell.Sleep(over, stallCheckInterval)
			if time.Since(last) < stallCheckInterval || over() {
				continue
			}
			if ctx.Err() != nil {
				c.fail(status.Remote, "rank %d stopped waiting for the others", c.rank)
			}
			checkStall()
			last = time.Now()
		}
	}
	return reached
}

// auxWaiter goes with one of the seat's side bells.
type auxWaiter struct {
	taken atomic.Bool
	crowd spin.Crowd
}

// awaitAux is await for waits that run beside the collectives, and beside each other.
func (c *Comm) awaitAux(ctx context.Context, ready func() bool, checkStall func()) bool {
	for i := range c.auxWaiters {
		if w := &c.auxWaiters[i]; w.taken.CompareAndSwap(false, true) {
			defer w.taken.Store(false)
			w.crowd.Goroutines = true // the signal may come from another stream of this rank
			return c.awaitWith(ctx, &w.crowd, c.ownCounters.auxBell(i), ready, checkStall)
		}
	}
	// Nobody rings this one, so the wait ends at a patrol.
	return c.awaitWith(ctx, new(spin.Crowd), shm.BellAt(make([]byte, 16), 0), ready, checkStall)
}
