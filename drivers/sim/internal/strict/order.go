package strict

import (
	"cmp"
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
)

// This file orders the streams of one device: by the events that they wait for, through any chain of
// them, and by what the program has seen end.

// localClock is a vector clock over one device's streams: for each slot, the last tick that comes
// before. It is an immutable tree, of which nil is the empty one. Clocks share the parts in which they
// agree, so that copying or merging takes time for their differences and not for each stream.
type localClock struct {
	// tick is that of slot 0. Slot n is slot (n-1)/fanOut of child (n-1)%fanOut.
	tick     uint64
	children [fanOut]*localClock
}

const fanOut = 4

func (c *localClock) at(slot uint) uint64 {
	for ; c != nil; c, slot = c.children[(slot-1)%fanOut], (slot-1)/fanOut {
		if slot == 0 {
			return c.tick
		}
	}
	return 0
}

// with returns a clock that comes after c and a tick.
func (c *localClock) with(slot uint, tick uint64) *localClock {
	var next localClock
	if c != nil {
		next = *c
	}
	if slot == 0 {
		next.tick = max(next.tick, tick)
	} else {
		child := &next.children[(slot-1)%fanOut]
		*child = (*child).with((slot-1)/fanOut, tick)
	}
	return &next
}

// merge returns a clock that comes after both.
func (c *localClock) merge(other *localClock) *localClock {
	switch {
	case c == nil || c == other:
		return other
	case other == nil:
		return c
	}
	merged := localClock{tick: max(c.tick, other.tick)}
	for i := range fanOut {
		merged.children[i] = c.children[i].merge(other.children[i])
	}
	switch merged {
	case *other:
		return other
	case *c:
		return c
	}
	return new(merged)
}

// clockSlot is a stream's place in local clocks, where its command seq is the tick base+seq. A stream
// that has been forgotten passes its slot on with a higher base. All of its commands come before those
// of the next owner, so their ticks stay true.
type clockSlot struct {
	index uint
	base  uint64
}

// wait is a Wait command that the program has not seen end.
type wait struct {
	seq uint64
	// source and sourceSeq are the event, and after the waiting stream's clock from then on.
	source    *Stream
	sourceSeq uint64
	after     *localClock
}

// Wait notes that the stream's command numbered seq waits for an event, and so for all that the event
// comes after.
func (s *Stream) Wait(seq uint64, e driver.Event) {
	t := s.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	source, after := t.streams[e.Stream], s.clockAfterWaits(seq)
	if source == nil || source.observed.Load() >= e.Seq || source.coveredBy(after) >= e.Seq {
		return
	}
	source.lastAwaited = max(source.lastAwaited, e.Seq)
	after = after.merge(source.clockAfterWaits(e.Seq)).with(source.slot.index, source.slot.base+e.Seq)
	s.waits = append(s.waits, wait{seq, source, e.Seq, after})
}

// coveredBy returns the stream's last command that a clock comes after.
func (s *Stream) coveredBy(c *localClock) uint64 {
	return max(c.at(s.slot.index), s.slot.base) - s.slot.base
}

// waitsThrough counts the stream's waits up to a command. The tracker must be locked.
func (s *Stream) waitsThrough(seq uint64) int {
	n := len(s.waits)
	if n > 0 && s.waits[n-1].seq > seq {
		n, _ = slices.BinarySearchFunc(s.waits, seq+1, func(w wait, seq uint64) int { return cmp.Compare(w.seq, seq) })
	}
	return n
}

// clockAfterWaits returns the stream's clock at a command. It may leave out what the program has seen
// end. The tracker must be locked.
func (s *Stream) clockAfterWaits(seq uint64) *localClock {
	if n := s.waitsThrough(seq); n > 0 {
		return s.waits[n-1].after
	}
	return nil
}

// observation says when the program first saw a stream reach seq.
type observation struct{ seq, timestamp uint64 }

// observe notes that the program has seen a stream reach seq, and so the events that it waited for up
// to there. The tracker must be locked.
func (t *Tracker) observe(s *Stream, seq uint64) {
	t.timestamp++
	for todo := []wait{{source: s, sourceSeq: seq}}; len(todo) > 0; {
		last := len(todo) - 1
		s, seq, todo = todo[last].source, todo[last].sourceSeq, todo[:last]
		if seq <= s.observed.Load() {
			continue
		}
		if len(s.observations) == cap(s.observations) {
			s.trimObservations()
		}
		s.observations = append(s.observations, observation{seq, t.timestamp})
		s.observed.Store(seq)
		s.mergeObserved(seq)

		n := s.waitsThrough(seq)
		todo = append(todo, s.waits[:n]...)
		clear(s.waits[:n])
		if s.waits = s.waits[n:]; len(s.waits) == 0 {
			s.waits = nil
		}
		t.forgetIfDone(s)
	}
}

// trimObservations merges the observations that come before every unfinished command, since no command
// can tell those apart.
func (s *Stream) trimObservations() {
	oldest, n := s.tracker.oldestUnfinished(), 0
	for n+1 < len(s.observations) && s.observations[n+1].timestamp < oldest {
		n++
	}
	s.observations = slices.Grow(slices.Delete(s.observations, 0, n), len(s.observations)-n)
}

// precedes reports whether the program ordered c, which has begun, before the running command later.
func (c *Command) precedes(later *Command) bool {
	s := c.stream
	if s == later.stream || later.vectorClock != nil && later.vectorClock.covers(s.id, c.seq) {
		return true
	}
	return s.remoteName == "" && later.stream.remoteName == "" && c.precedesLocally(later)
}

// precedesLocally is precedes for any two commands of this device, without the order that passes
// through symmetric memory. A command precedes itself.
func (c *Command) precedesLocally(later *Command) bool {
	if c.stream == later.stream {
		return c.seq <= later.seq
	}
	return c.stream.coveredBy(later.after) >= c.seq || c.observedBefore(later.timestamp)
}

// observedBefore reports whether the program saw c end before a timestamp.
func (c *Command) observedBefore(timestamp uint64) bool {
	s := c.stream
	if s.observed.Load() < c.seq {
		return false
	}
	if c.observedAt.Load() == 0 {
		s.tracker.mu.Lock()
		i, _ := slices.BinarySearchFunc(s.observations, c.seq, func(o observation, seq uint64) int { return cmp.Compare(o.seq, seq) })
		c.observedAt.Store(s.observations[i].timestamp)
		s.tracker.mu.Unlock()
	}
	return c.observedAt.Load() < timestamp
}
