package fabric

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/collective/ranks"
	"github.com/accelkit/accelkit/internal/shm"
	"github.com/accelkit/accelkit/internal/spin"
)

// patrolEvery is how often a waiting rank looks for a reason why the wait will never end.
const patrolEvery = 25 * time.Millisecond

// await waits until ready, and reports false if the communicator fails first.
// Now and then it calls patrol, which may fail the communicator.
func (c *Comm) await(ctx context.Context, ready func() bool, patrol func()) bool {
	return c.awaitWith(ctx, &c.crowd, c.self.mainBell(), ready, patrol)
}

func (c *Comm) awaitWith(ctx context.Context, crowd *spin.Crowd, bell shm.Bell, ready func() bool, patrol func()) bool {
	reached := false
	over := func() bool {
		reached = reached || ready()
		return reached || c.stopped()
	}
	if !crowd.Until(over) {
		for last := time.Now(); !over(); {
			bell.Sleep(over, patrolEvery)
			if time.Since(last) < patrolEvery || over() {
				continue
			}
			if ctx.Err() != nil {
				c.fail(status.Remote, "rank %d stopped waiting for the others", c.rank)
			}
			patrol()
			last = time.Now()
		}
	}
	return reached
}

// waiter goes with one of the seat's side bells.
type waiter struct {
	taken atomic.Bool
	crowd spin.Crowd
}

// awaitAside is await for waits that run beside the collectives, and beside each other.
func (c *Comm) awaitAside(ctx context.Context, ready func() bool, patrol func()) bool {
	for i := range c.waiters {
		if w := &c.waiters[i]; w.taken.CompareAndSwap(false, true) {
			defer w.taken.Store(false)
			w.crowd.Goroutines = true // the signal may come from another stream of this rank
			return c.awaitWith(ctx, &w.crowd, c.self.sideBell(i), ready, patrol)
		}
	}
	// Nobody rings this one, so the wait ends at a patrol.
	return c.awaitWith(ctx, new(spin.Crowd), shm.BellAt(make([]byte, 16), 0), ready, patrol)
}

// meet waits, outside any stream, until every rank has called it as often, and returns what each said.
func (c *Comm) meet(ctx context.Context, purpose string, say int64) ([]int64, error) {
	if c.failed() {
		return nil, c.failure()
	}
	number := c.desk.met.Load() + 1
	c.desk.said[number%2] = say
	c.desk.met.Store(number)
	for r := range c.seats {
		c.seats[r].ringAll()
	}
	late := func(r int) bool { return c.desks[r].met.Load() < number }
	next := 0
	over := func() bool {
		for next < c.size && !late(next) {
			next++
		}
		return next == c.size || ctx.Err() != nil
	}
	if !c.awaitAside(context.Background(), over, func() { c.failIfGone(late) }) {
		return nil, c.failure()
	}
	if missing := ranks.Where(c.size, late); len(missing) > 0 {
		c.fail(status.Remote, "rank %d stopped waiting for %s to %s", c.rank, ranks.List(missing), purpose)
		return nil, status.Errorf(status.Of(ctx.Err()), "still waiting for %s to %s", ranks.List(missing), purpose)
	}
	said := make([]int64, c.size)
	for r := range c.desks {
		said[r] = c.desks[r].said[number%2]
	}
	return said, nil
}
