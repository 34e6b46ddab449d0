package strict

import (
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
	// after is what it comes after by way of events.
	after *localClock
	// vectorClock is what it comes after by way of other devices. It is set once the command runs.
	vectorClock VectorClock
	// observedAt is the timestamp at which the program saw it end, once that has been looked up.
	observedAt atomic.Uint64
	hasEnded   atomic.Bool

	// The tracker's lock guards the rest.

	uses  []use
	link  link[*Command] // in the tracker's unfinished commands
	ended chan struct{}  // made by the first to wait for it
	// stuck is set when a wait for the stream ran out while this was its next command.
	stuck bool
	// toPrune is the pages to prune when it ends.
	toPrune []*page
}

// use is a Use with its memory's shadow.
type use struct {
	Use
	memory *memory
	// symmetric is that of the memory, for use without the tracker's lock.
	symmetric bool
	command   *Command
	link      link[*use]
}

// queue returns the list that the use is in until its command ends.
func (u *use) queue() *list[*use] {
	if u.Writes {
		return &u.memory.writers
	}
	return &u.memory.readers
}

func (u *use) overlaps(offset, size int64) bool {
	return offset < u.Span.Offset+u.Span.Size && u.Span.Offset < offset+size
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
	for i := range c.uses {
		c.uses[i].queue().remove(&c.uses[i].link)
	}
	s.tracker.unfinished.remove(&c.link)
	c.hasEnded.Store(true)
	// Page records keep a command alive for long, so it must not keep other allocations' shadows alive
	// too.
	c.uses, c.vectorClock = nil, nil
	if c.ended != nil {
		close(c.ended)
	}
}

// use returns one of the command's uses of an allocation, or nil.
func (c *Command) use(h driver.Handle) *use {
	// Only the command's own goroutine changes uses once it is queued.
	for i := range c.uses {
		if u := &c.uses[i]; u.Span.Memory == h {
			return u
		}
	}
	return nil
}
