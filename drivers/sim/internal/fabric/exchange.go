package fabric

import (
	"context"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// An exchange is a batch of sends and receives. It runs the lanes of its plan in turn, each as far as
// it can go. Only the peers take part, so the ranks do not all wait for each other first, as in a
// collective. Instead a sender's Post publishes the buffer in its link to the receiver, whose Wait
// checks that they agree.

// exchangeState is a rank's private state, kept from one exchange to the next.
type exchangeState struct {
	// planners each cache one plan. An exchange's first transfer selects one, so that a rank which
	// alternates between a few exchanges, as in a pipeline, finds each plan again.
	planners  [8]*schedule.Exchanger
	requested []transferCounts // of each peer
	lanes     []lane
}

// lane is a schedule.Lane in progress. Its plan is not staged, and so has one round.
type lane struct {
	*schedule.Route
	tasks   []schedule.Task // yet to run
	receive bool
	// earlier is how many transfers the lane made in earlier exchanges. It is added to signals.
	earlier uint32
}

// transferCounts counts the sends and receives that one rank has ever requested with another. They
// share a word so that a peer sees a whole exchange, or none of it.
type transferCounts struct{ sends, receives uint32 }

func (l *link) loadRequested() transferCounts {
	word := l.requested.Load()
	return transferCounts{uint32(word >> 32), uint32(word)}
}

func (l *link) storeRequested(t transferCounts) {
	l.requested.Store(uint64(t.sends)<<32 | uint64(t.receives))
}

// ahead reports whether a is greater than b, for counters that wrap.
func ahead(a, b uint32) bool { return int32(a-b) > 0 }

func (c *Comm) runExchange(ctx context.Context, command *driver.Command, locate Locator) bool {
	transfers := command.Collective.Transfers
	plan, routes, err := c.planner(transfers).Plan(transfers)
	if err != nil {
		c.fail(status.InvalidArgument, "rank %d has no schedule for its %v: %v", c.rank, driver.Exchange, err)
		return false
	}
	c.ownData.exchangeSite.set(command.Site)
	lanes := c.openLanes(plan.Lanes, routes)
	anyCanStep := func() bool {
		for i := range lanes {
			if c.canStep(&lanes[i]) {
				return true
			}
		}
		return false
	}
	for finished := len(lanes) == 0; !finished; {
		if !c.await(ctx, anyCanStep, c.checkExchangeStall) {
			return false
		}
		finished = true
		for i := range lanes {
			l := &lanes[i]
			for ; c.canStep(l); l.tasks = l.tasks[1:] {
				if !c.step(l, locate) {
					return false
				}
			}
			finished = finished && len(l.tasks) == 0
		}
	}
	return true
}

// planner returns the planner that is likeliest to have cached the plan for some transfers.
func (c *Comm) planner(transfers []driver.Transfer) *schedule.Exchanger {
	var lane uint
	if len(transfers) > 0 {
		lane = uint(schedule.LaneID(transfers[0].Peer, transfers[0].Receive))
	}
	x := &c.exchange.planners[lane%uint(len(c.exchange.planners))]
	if *x == nil {
		*x = schedule.NewExchanger(c.rank, c.size)
	}
	return *x
}

// openLanes begins the lanes of a plan, and publishes the new transfer counts to each peer.
func (c *Comm) openLanes(lanes []schedule.Lane, routes []schedule.Route) []lane {
	state := &c.exchange
	state.lanes = state.lanes[:0]
	for i := range lanes {
		l := lane{Route: &routes[i], tasks: lanes[i].Tasks, receive: schedule.Receives(lanes[i].ID)}
		requested := &state.requested[l.Peer]
		if l.earlier = requested.sends; l.receive {
			l.earlier = requested.receives
		}
		requested.sends += uint32(len(l.Sends))
		requested.receives += uint32(len(l.Receives))
		state.lanes = append(state.lanes, l)
	}
	for i := range routes {
		if peer := routes[i].Peer; peer != c.rank {
			c.ownData.links[peer].storeRequested(state.requested[peer])
		}
	}
	return state.lanes
}

// canStep reports whether a lane has a next task that would not block.
func (c *Comm) canStep(l *lane) bool {
	if len(l.tasks) == 0 {
		return false
	}
	task := &l.tasks[0]
	return task.Kind != schedule.Wait ||
		!ahead(l.earlier+uint32(task.Signal), c.rankData[task.Rank].links[c.rank].posted(schedule.Receives(task.Lane)).Load())
}

// step runs a lane's next task, and reports false if the communicator has failed.
func (c *Comm) step(l *lane, locate Locator) bool {
	switch task := &l.tasks[0]; {
	case task.Kind == schedule.Copy:
		return c.pull(c.transferMemory(l, &task.Dst[0], locate)[:task.Size], c.transferMemory(l, &task.Src[0], locate))
	case task.Kind == schedule.Post:
		ours := &c.ownData.links[l.Peer]
		if !l.receive {
			t := &l.Sends[task.Signal-1]
			ours.offset, ours.size, ours.element = locate.of(t.Buffer), t.Buffer.Size, t.Type
		}
		ours.posted(l.receive).Store(l.earlier + uint32(task.Signal))
		c.counters[l.Peer].mainBell().Ring()
	case l.receive:
		return c.agreeWithSender(&l.Receives[task.Signal-1])
	}
	return true
}

// transferMemory returns the memory that starts at a place. A place on a peer is in the send that the
// peer last posted.
func (c *Comm) transferMemory(l *lane, at *schedule.Place, locate Locator) []byte {
	var start int64
	switch {
	case at.Rank != c.rank:
		start = c.rankData[at.Rank].links[at.Peer].offset
	case at.Buffer == schedule.Input:
		start = locate(l.Sends[at.Nth].Buffer)
	default:
		start = locate(l.Receives[at.Nth].Buffer)
	}
	return c.memory[at.Rank][start+at.Offset:]
}

// unmatched returns "send to" or "receive from" if one rank has requested that of another, which has
// not yet requested the counterpart. Otherwise it returns "".
func (c *Comm) unmatched(from, to int) string {
	requested := c.rankData[from].links[to].loadRequested()
	matching := c.rankData[to].links[from].loadRequested()
	switch {
	case ahead(requested.sends, matching.receives):
		return "send to"
	case ahead(requested.receives, matching.sends):
		return "receive from"
	}
	return ""
}

// checkExchangeStall fails the communicator if a peer has gone, or is deadlocked with this rank.
func (c *Comm) checkExchangeStall() {
	c.failIfGone(func(r int) bool {
		requested, theirs := c.ownData.links[r].loadRequested(), &c.rankData[r].links[c.rank]
		return ahead(requested.sends, theirs.taken.Load()) || ahead(requested.receives, theirs.offered.Load())
	})
	for r := range c.size {
		// A peer that is waiting for this rank cannot go on, and only then is it certain never to
		// match the transfer.
		var stuck string
		if next := c.ownCounters.arrived.Load() + 1; c.counters[r].arrived.Load() >= next {
			stuck = "called " + c.describe(r, next)
		} else if what := c.unmatched(r, c.rank); what != "" {
			stuck = "waits to " + what + " it" + c.rankData[r].exchangeSite.at()
		}
		if what := c.unmatched(c.rank, r); stuck != "" && what != "" {
			c.fail(status.InvalidUsage, "the ranks disagree: rank %d waits to %s rank %d%s, but rank %d %s",
				c.rank, what, r, c.ownData.exchangeSite.at(), r, stuck)
		}
	}
}
