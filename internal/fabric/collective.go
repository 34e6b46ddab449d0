package fabric

import (
	"context"
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/reduce"
	"github.com/accelkit/accelkit/internal/schedule"
)

// A collective begins with every rank showing its call and waiting for all the
// others'. That is when disagreement is found, and where buffers are made known.
// The plan's opening tasks that concern no peer run before it, so that this wait
// also serves as the plan's first: a small all-reduce waits once, a large one twice.

// collectiveState is what one collective leaves for the next.
type collectiveState struct {
	number uint64
	// epoch is added to the signals of the collective in progress, so that they never go back.
	epoch uint64
	plans map[terms]*plan
	last  *plan

	matrix      []int64
	src, dst    [][]byte
	accumulator []byte
}

// plan is this rank's part in all collectives with the same terms.
type plan struct {
	schedule.Plan
	terms   terms
	combine reduce.Loop
	// opening is how many tasks may run before the ranks have agreed.
	opening int
}

const cachedPlans = 256

func (c *Comm) runCollective(ctx context.Context, command *driver.Command, locate Locator) bool {
	state := &c.collective
	state.number++
	number, counts := state.number, command.Collective.Counts

	mine := c.call(c.rank, number)
	mine.terms = termsOf(command, c.size)
	mine.buffers = [2]int64{schedule.Input: locate.of(command.Src), schedule.Output: locate.of(command.Dst)}
	mine.site.set(command.Site)
	copy(mine.counts[:], counts)

	var (
		p     *plan
		begun int
	)
	if mine.kind != driver.AllToAllV {
		if p = c.plan(mine.terms, counts); p == nil || !c.runTasks(ctx, p, 0, p.Lanes[0].Tasks[:p.opening]) {
			return false
		}
		begun = p.opening
	}
	if !c.arrive(ctx) || !c.agree(number) {
		return false
	}
	if mine.kind == driver.AllToAllV {
		counts, ok := c.matrix(number)
		if !ok {
			return false
		}
		whole := mine.terms
		whole.digest = digest(counts)
		if p = c.plan(whole, counts); p == nil {
			return false
		}
	}

	lane := &p.Lanes[0]
	for round := range lane.Rounds {
		if !c.runTasks(ctx, p, round, lane.Tasks[begun:]) {
			return false
		}
		begun = 0
	}
	state.epoch = c.signal(lane.Rounds, 0)
	c.self.finished.Store(number)
	return true
}

// arrive waits until every rank has begun this collective.
func (c *Comm) arrive(ctx context.Context) bool {
	number, next := c.collective.number, 0
	all := func() bool {
		for next < c.size && c.seats[next].arrived.Load() >= number {
			next++
		}
		return next == c.size
	}
	c.self.arrived.Store(number)
	if !all() {
		return c.await(ctx, c.self.mainBell(), all, c.patrolCollective)
	}
	for _, s := range c.seats { // the last to come wakes the rest
		s.mainBell().Ring()
	}
	return true
}

func (c *Comm) patrolCollective() {
	c.failIfGone(func(r int) bool { return c.seats[r].finished.Load() < c.collective.number })
}

// plan returns the plan for some terms, or fails the communicator and returns nil.
func (c *Comm) plan(t terms, counts []int64) *plan {
	state := &c.collective
	if state.last != nil && state.last.terms == t {
		return state.last
	}
	p := state.plans[t]
	if p == nil {
		var err error
		if p, err = c.newPlan(t, counts); err != nil {
			c.fail(status.InvalidArgument, "rank %d has no schedule for its %v: %v", c.rank, t.kind, err)
			return nil
		}
		if state.plans == nil || len(state.plans) == cachedPlans {
			state.plans = map[terms]*plan{}
		}
		state.plans[t] = p
	}
	state.last = p
	return p
}

func (c *Comm) newPlan(t terms, counts []int64) (*plan, error) {
	op := schedule.Operation{Kind: t.kind, Type: t.element, Op: t.op, Root: int(t.root), Count: t.count, Counts: counts}
	options := schedule.Options{Algorithm: c.algorithm}
	if !c.algorithm.Serves(t.kind) {
		options.Algorithm = schedule.Auto
	}
	p := &plan{terms: t, combine: reduce.For(t.element, t.op)}
	// Staging pays only where it is small enough to linger.
	for _, options.Staged = range []bool{true, false} {
		s, err := schedule.New(op, topology(options.Algorithm, c.size), options)
		if err != nil {
			return nil, err
		}
		if p.Plan = s.Plan(c.rank); p.Lingers && p.Scratch <= smallScratch {
			break
		}
	}
	for _, task := range p.Lanes[0].Tasks {
		if task.Kind != schedule.Post && (!p.Lingers || task.Kind == schedule.Wait) {
			break
		}
		p.opening++
	}
	return p, nil
}

// topology is one machine. The hierarchical schedule would then be the direct
// one, so for it the ranks pose as servers of four, in pods of two.
func topology(a schedule.Algorithm, size int) schedule.Topology {
	t := schedule.Uniform(1, 1, size)
	if a == schedule.Hierarchical {
		servers := slices.Collect(slices.Chunk(t.Pods[0][0], 4))
		t.Pods = slices.Collect(slices.Chunk(schedule.Pod(servers), 2))
	}
	return t
}
