package strict

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// Command is the shadow of a command that accesses memory.
type Command struct {
	// Lines are the lines of a kernel that its accesses name. Set it before the first.
	Lines []status.Site

	stream         *Stream
	seq, timestamp uint64
	op             status.Call
	after          []driver.Event
	// vectorClock is what it comes after by way of other devices. It is set once the command runs.
	vectorClock VectorClock
	// observedAt is the timestamp at which the program saw it end, once that has been looked up.
	observedAt atomic.Uint64

	// The tracker's lock guards the rest.

	uses    []use
	fewUses [2]use
	ended   chan struct{} // made by the first to wait for it
	// stuck is set when a wait for the stream ran out while this was its next command.
	stuck bool
	// toPrune is the pages to prune when it ends.
	toPrune []*page
}

// use is a Use with its memory's shadow.
type use struct {
	Use
	memory *memory
}

func (u use) overlaps(m *memory, offset, size int64) bool {
	return u.memory == m && offset < u.Span.Offset+u.Span.Size && u.Span.Offset < offset+size
}

// precedes reports whether the program ordered c, which has begun, before the running command later.
func (c *Command) precedes(later *Command) bool {
	s := c.stream
	if s == later.stream || later.vectorClock != nil && later.vectorClock.covers(s.id, c.seq) {
		return true
	}
	if s.remoteName != "" || later.stream.remoteName != "" {
		return false
	}
	for _, e := range later.after {
		if e.Stream == s.handle && e.Seq >= c.seq {
			return true
		}
	}
	if s.observed.Load() < c.seq {
		return false
	}
	if c.observedAt.Load() == 0 {
		s.tracker.mu.Lock()
		i, _ := slices.BinarySearchFunc(s.observations, c.seq, func(o observation, seq uint64) int { return cmp.Compare(o.seq, seq) })
		c.observedAt.Store(s.observations[i].timestamp)
		s.tracker.mu.Unlock()
	}
	return c.observedAt.Load() < later.timestamp
}

// End says that the command has run, or failed.
func (c *Command) End() {
	for _, p := range c.toPrune {
		p.prune(c)
	}
	c.toPrune = nil
	c.stream.Skip()
}

func (c *Command) pruneLater(p *page) {
	c.stream.tracker.mu.Lock()
	defer c.stream.tracker.mu.Unlock()
	c.toPrune = append(c.toPrune, p)
}

// Skip ends the stream's next command without running it.
func (s *Stream) Skip() {
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	c := s.unfinished[0]
	s.unfinished[0] = nil
	if len(s.unfinished) == 1 {
		s.unfinished = s.unfinished[:0] // An idle stream keeps its capacity.
	} else {
		s.unfinished = s.unfinished[1:]
	}
	for _, u := range c.uses {
		if u.memory.users[s]--; u.memory.users[s] == 0 {
			delete(u.memory.users, s)
		}
	}
	// Page records keep a command alive for long, so it must not keep other allocations' shadows alive
	// too.
	c.uses, c.fewUses, c.vectorClock = nil, [2]use{}, nil
	if c.ended != nil {
		close(c.ended)
	}
}

func (c *Command) memory(h driver.Handle) *memory {
	// Only the command's own goroutine changes uses once it is queued.
	for _, u := range c.uses {
		if u.Span.Memory == h {
			return u.memory
		}
	}
	return nil
}
