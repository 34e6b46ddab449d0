package schedule

import (
	"maps"
	"slices"
)

// exchange gives each peer and direction a lane, so that no transfer waits for
// one with somebody else. In both lanes of a pair, signal n+1 belongs to the nth
// transfer: the sender posts it when the data is there, and the receiver when it
// has copied it.
//
// Unless staged there is one round, and so the two ranks need not group their
// transfers into the same batches: an executor adds to each signal the number of
// transfers that the pair has already made. Staged, their batches must agree.
func (s *Schedule) exchange(rank int) Plan {
	type route struct {
		peer    int
		receive bool
		sizes   []int64
	}
	routes := map[int]route{}
	for _, t := range s.op.Transfers[rank] {
		id := SendLane(t.Peer)
		if t.Receive {
			id = ReceiveLane(t.Peer)
		}
		routes[id] = route{t.Peer, t.Receive, append(routes[id].sizes, t.Buffer.Size)}
	}
	delete(routes, SendLane(rank)) // the receiving lane does it all

	plan := Plan{Stride: s.stride, Scratch: s.scratch}
	for _, id := range slices.Sorted(maps.Keys(routes)) {
		r, b := routes[id], builder{Schedule: s, rank: rank}
		for nth, size := range r.sizes {
			if r.receive {
				b.receive(r.peer, nth, size)
			} else {
				b.send(r.peer, nth, size)
			}
		}
		rounds := max(ceilDiv(slices.Max(r.sizes), s.stride), 1)
		plan.Lanes = append(plan.Lanes, Lane{ID: id, Rounds: rounds, Tasks: b.tasks})
	}
	return plan
}

func (b *builder) send(peer, nth int, size int64) {
	if b.staged {
		b.stream(size, Place{Rank: b.rank, Buffer: Input, Peer: peer, Nth: nth}, b.slot(b.rank, peer))
	}
	b.post(nth + 1)
	b.tasks = append(b.tasks, Task{Kind: Wait, Rank: peer, Lane: ReceiveLane(b.rank), Signal: nth + 1})
}

func (b *builder) receive(peer, nth int, size int64) {
	src := Place{Rank: peer, Buffer: Input, Peer: b.rank, Nth: nth}
	dst := Place{Rank: b.rank, Buffer: Output, Peer: peer, Nth: nth}
	if peer == b.rank {
		b.stream(size, src, dst)
		return
	}
	if b.staged {
		src = b.slot(peer, b.rank)
	}
	b.tasks = append(b.tasks, Task{Kind: Wait, Rank: peer, Lane: SendLane(b.rank), Signal: nth + 1})
	b.stream(size, src, dst)
	b.post(nth + 1)
}
