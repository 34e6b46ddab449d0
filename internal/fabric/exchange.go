package fabric

import (
	"cmp"
	"context"
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// A sender offers its buffer on its link to the receiver, one buffer at a time.
// The receiver copies straight from it, and counts it as taken on the link back.

// transfer is a send or a receive in progress.
type transfer struct {
	driver.Transfer
	offset int64
	// ticket numbers the transfers between two ranks in one direction, from 1.
	ticket uint32
	// A queue is a run of transfers with one peer and direction. Its first entry
	// holds where the run ends, and the index of the next transfer to finish.
	next, end int
}

// tally counts the sends and receives that one rank has ever asked of another.
// They share a word so that a peer sees a whole exchange, or none of it.
type tally struct{ sends, receives uint32 }

func (l *link) tally() tally {
	word := l.asked.Load()
	return tally{uint32(word >> 32), uint32(word)}
}

func (l *link) setTally(t tally) { l.asked.Store(uint64(t.sends)<<32 | uint64(t.receives)) }

// ahead compares counters that wrap.
func ahead(a, b uint32) bool { return int32(a-b) > 0 }

func (c *Comm) exchange(ctx context.Context, command *driver.Command, locate Locator) bool {
	c.desk.exchangeSite.set(command.Site)
	all := c.queueTransfers(command.Collective.Transfers, locate)
	anyReady := func() bool {
		for q := 0; q < len(all); q = all[q].end {
			if i := all[q].next; i < all[q].end && c.canStep(&all[i]) {
				return true
			}
		}
		return false
	}
	for left := len(all); left > 0; {
		if !c.await(ctx, anyReady, c.patrolExchange) {
			return false
		}
		// Offers go out before any copying, so that the peers copy meanwhile.
		for _, receive := range [...]bool{false, true} {
			for q := 0; q < len(all); q = all[q].end {
				for queue := &all[q]; queue.Receive == receive && queue.next < queue.end && c.canStep(&all[queue.next]); {
					finished, ok := c.step(&all[queue.next])
					if !ok {
						return false
					}
					if finished {
						queue.next++
						left--
					}
				}
			}
		}
	}
	return true
}

// queueTransfers sorts transfers into queues, gives out their tickets, and tells each peer the new tally.
func (c *Comm) queueTransfers(transfers []driver.Transfer, locate Locator) []transfer {
	all := c.transfers[:0]
	for _, t := range transfers {
		all = append(all, transfer{Transfer: t, offset: locate.of(t.Buffer)})
	}
	c.transfers = all
	// Each rank starts with its next neighbour, so that they do not all read one rank at once.
	key := func(t *transfer) int {
		k := 2 * ((t.Peer - c.rank + c.size) % c.size)
		if t.Receive {
			k++
		}
		return k
	}
	slices.SortStableFunc(all, func(a, b transfer) int { return cmp.Compare(key(&a), key(&b)) })

	var count tally
	for i, queue := 0, 0; i < len(all); i++ {
		t, l := &all[i], &c.desk.links[all[i].Peer]
		if i == 0 || all[i-1].Peer != t.Peer {
			count = l.tally()
		}
		if key(t) != key(&all[queue]) {
			queue = i
		}
		all[queue].next, all[queue].end = queue, i+1
		if t.Receive {
			count.receives++
			t.ticket = count.receives
		} else {
			count.sends++
			t.ticket = count.sends
		}
		if i+1 == len(all) || all[i+1].Peer != t.Peer {
			l.setTally(count)
		}
	}
	return all
}

func (c *Comm) canStep(t *transfer) bool {
	theirs := &c.desks[t.Peer].links[c.rank]
	if t.Receive {
		return theirs.offered.Load() == t.ticket
	}
	return c.desk.links[t.Peer].offered.Load() != t.ticket || theirs.taken.Load() == t.ticket
}

// step moves a transfer on. It is not ok if the communicator has failed.
func (c *Comm) step(t *transfer) (finished, ok bool) {
	peer, bell := &c.desks[t.Peer], c.seats[t.Peer].mainBell()
	ours, theirs := &c.desk.links[t.Peer], &peer.links[c.rank]
	switch {
	case !t.Receive && ours.offered.Load() == t.ticket:
		return true, true
	case !t.Receive:
		ours.offset, ours.size, ours.element = t.offset, t.Buffer.Size, t.Type
		ours.offered.Store(t.ticket)
		bell.Ring()
		return false, true
	case theirs.size != t.Buffer.Size || theirs.element != t.Type:
		c.fail(status.InvalidUsage, "the ranks disagree: rank %d sends %s to rank %d%s, but rank %d receives %s%s",
			t.Peer, amount(theirs.size, theirs.element), c.rank, peer.exchangeSite.at(),
			c.rank, amount(t.Buffer.Size, t.Type), c.desk.exchangeSite.at())
		return false, false
	}
	if !c.pull(c.memory[c.rank][t.offset:][:theirs.size], c.memory[t.Peer][theirs.offset:]) {
		return false, false
	}
	ours.taken.Store(t.ticket)
	bell.Ring()
	return true, true
}

// pull copies from a peer's memory. That stays as it is only while the communicator has not failed.
func (c *Comm) pull(dst, src []byte) bool {
	for at := 0; at < len(dst); at += longestWrite {
		copy(dst[at:min(at+longestWrite, len(dst))], src[at:])
		if c.stopped() {
			return false
		}
	}
	return true
}

// unanswered says what one rank has asked of another that the other has not yet matched, or "".
func (c *Comm) unanswered(from, to int) string {
	asked := c.desks[from].links[to].tally()
	answered := c.desks[to].links[from].tally()
	switch {
	case ahead(asked.sends, answered.receives):
		return "send to"
	case ahead(asked.receives, answered.sends):
		return "receive from"
	}
	return ""
}

// patrolExchange looks for a peer that has gone, or that is itself waiting for this rank to do something else.
func (c *Comm) patrolExchange() {
	c.failIfGone(func(r int) bool {
		asked, theirs := c.desk.links[r].tally(), &c.desks[r].links[c.rank]
		return ahead(asked.sends, theirs.taken.Load()) || ahead(asked.receives, theirs.offered.Load())
	})
	for r := range c.size {
		// If the peer is stuck it stays so, and only then is it safe to conclude that it will not answer.
		var stuck string
		if next := c.self.arrived.Load() + 1; c.seats[r].arrived.Load() >= next {
			stuck = "called " + c.describe(r, next)
		} else if what := c.unanswered(r, c.rank); what != "" {
			stuck = "waits to " + what + " it" + c.desks[r].exchangeSite.at()
		}
		if what := c.unanswered(c.rank, r); stuck != "" && what != "" {
			c.fail(status.InvalidUsage, "the ranks disagree: rank %d waits to %s rank %d%s, but rank %d %s",
				c.rank, what, r, c.desk.exchangeSite.at(), r, stuck)
		}
	}
}
