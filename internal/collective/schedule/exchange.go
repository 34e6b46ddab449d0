package schedule

import (
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
)

// Exchanger plans one rank's exchanges, one after another. It reuses its last plan
// for the same pattern of transfers, and otherwise reuses that plan's memory.
//
// Each peer and direction gets a lane, so that no transfer waits for one with somebody
// else. In both lanes of a pair, signal n+1 belongs to the nth transfer: the sender
// posts it when the data is there, and the receiver when it has copied it. A sender
// posts one transfer at a time. Sends to the rank itself have no lane.
//
// Unless staged there is one round, and so the two ranks need not group their
// transfers into the same batches: an executor adds to each signal the number of
// transfers that the pair has already made. Staged, their batches must agree.
type Exchanger struct {
	builder  builder
	plan     Plan
	routes   []Route
	sorted   []driver.Transfer // of all routes, end to end
	order    []int64           // for each of those, its lane's order in the high half and its index as given in the low half
	operands []Place           // for builder.operandPool
}

// Route is the transfers that one lane of an exchange makes. Place.Nth is an index in them.
type Route struct {
	Peer int
	// A lane has only one of these, unless Peer is the rank itself.
	Sends, Receives []driver.Transfer
}

// NewExchanger returns the planner of one rank among size. Its plans are those of a [Schedule] that is not staged.
func NewExchanger(rank, size int) *Exchanger {
	s := &Schedule{op: Operation{Kind: driver.Exchange}, ranks: size, algorithm: Direct}
	s.chooseRounds(s.measure(), DefaultScratch)
	return s.exchanger(rank)
}

func (s *Schedule) exchanger(rank int) *Exchanger {
	return &Exchanger{builder: builder{Schedule: s, rank: rank}}
}

// Plan returns the plan for some transfers, and the route of each lane. Both are good until the next call.
func (x *Exchanger) Plan(transfers []driver.Transfer) (*Plan, []Route, error) {
	if !x.reuse(transfers) {
		if err := validateTransfers(transfers, x.builder.rank, x.builder.ranks); err != nil {
			return nil, nil, err
		}
		x.build(transfers)
	}
	return &x.plan, x.routes, nil
}

// reuse puts transfers in the routes of the last plan, and reports whether they fit it.
func (x *Exchanger) reuse(transfers []driver.Transfer) bool {
	if len(transfers) != len(x.order) || len(transfers) == 0 {
		return false
	}
	for i, key := range x.order {
		old, t := &x.sorted[i], &transfers[uint32(key)]
		if old.Peer != t.Peer || old.Receive != t.Receive || old.Buffer.Size != t.Buffer.Size {
			return false
		}
		*old = *t
	}
	return true
}

func (x *Exchanger) build(transfers []driver.Transfer) *Plan {
	// A transfer takes at most three tasks and two operands.
	b := &x.builder
	b.tasks = slices.Grow(b.tasks[:0], 3*len(transfers))
	x.operands = slices.Grow(x.operands[:0], 2*len(transfers))
	b.operandPool, x.routes = x.operands, x.routes[:0]
	x.plan = Plan{Lanes: x.plan.Lanes[:0], Stride: b.stride, Scratch: b.scratch}

	var toSelf []driver.Transfer
	for rest := x.sort(transfers); len(rest) > 0; {
		peer, receive, n := rest[0].Peer, rest[0].Receive, 1
		for n < len(rest) && rest[n].Peer == peer && rest[n].Receive == receive {
			n++
		}
		switch own := rest[:n]; {
		case peer == b.rank && receive:
			x.addLane(Route{peer, toSelf, own}, own)
		case peer == b.rank:
			toSelf = own
		case receive:
			x.addLane(Route{Peer: peer, Receives: own}, own)
		default:
			x.addLane(Route{Peer: peer, Sends: own}, own)
		}
		rest = rest[n:]
	}
	return &x.plan
}

// sort groups transfers by lane, for an executor that takes the lanes in turn. Sends come first,
// so that peers copy meanwhile, and each rank begins with itself, so that not all read one.
func (x *Exchanger) sort(transfers []driver.Transfer) []driver.Transfer {
	b := &x.builder
	x.order, x.sorted = x.order[:0], x.sorted[:0]
	for i := range transfers {
		laneOrder := transfers[i].Peer - b.rank
		if laneOrder < 0 {
			laneOrder += b.ranks
		}
		if transfers[i].Receive {
			laneOrder += b.ranks
		}
		// Numbers sort several times as fast as the transfers would.
		x.order = append(x.order, int64(laneOrder)<<32|int64(i))
	}
	slices.Sort(x.order)
	for _, key := range x.order {
		x.sorted = append(x.sorted, transfers[uint32(key)])
	}
	return x.sorted
}

func (x *Exchanger) addLane(route Route, transfers []driver.Transfer) {
	b, receive := &x.builder, transfers[0].Receive
	first, rounds := len(b.tasks), int64(1)
	for nth := range transfers {
		size := transfers[nth].Buffer.Size
		if size > b.stride {
			rounds = max(rounds, ceilDiv(size, b.stride))
		}
		if receive {
			b.receive(route.Peer, nth, size)
		} else {
			b.send(route.Peer, nth, size)
		}
	}
	x.plan.Lanes = append(x.plan.Lanes, Lane{ID: LaneID(route.Peer, receive), Rounds: rounds, Tasks: slices.Clip(b.tasks[first:])})
	x.routes = append(x.routes, route)
}

// LaneID returns the ID of the lane in which an Exchange sends to a peer, or receives from it.
func LaneID(peer int, receive bool) int {
	if receive {
		return 2*peer + 2
	}
	return 2*peer + 1
}

// Receives reports whether a lane of an Exchange, named by its ID, receives.
func Receives(lane int) bool { return lane%2 == 0 }

func (b *builder) send(peer, nth int, size int64) {
	if b.staged {
		b.copyStrided(size, Place{Rank: b.rank, Buffer: Input, Peer: peer, Nth: nth}, b.slot(b.rank, peer))
	}
	b.post(nth + 1)
	b.tasks = append(b.tasks, Task{Kind: Wait, Rank: peer, Lane: LaneID(b.rank, true), Signal: nth + 1})
}

func (b *builder) receive(peer, nth int, size int64) {
	src := Place{Rank: peer, Buffer: Input, Peer: b.rank, Nth: nth}
	dst := Place{Rank: b.rank, Buffer: Output, Peer: peer, Nth: nth}
	if peer == b.rank {
		b.copyStrided(size, src, dst)
		return
	}
	if b.staged {
		src = b.slot(peer, b.rank)
	}
	b.tasks = append(b.tasks, Task{Kind: Wait, Rank: peer, Lane: LaneID(b.rank, false), Signal: nth + 1})
	b.copyStrided(size, src, dst)
	b.post(nth + 1)
}
