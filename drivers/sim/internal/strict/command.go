package strict

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// patience is how long a command waits for a rival. See [Stream.Begin].
const patience = time.Second

// Command is the shadow of a command that accesses memory.
type Command struct {
	// Lines are the lines of a kernel that its accesses name. Set it before the first.
	Lines []status.Site

	stream    *Stream
	seq, tick uint64
	call      status.Call
	after     []driver.Event
	// known is what it comes after by way of other devices. It is set once the command runs.
	known Clock
	// observedAt is the tick at which the program saw it end, once that has been looked up.
	observedAt atomic.Uint64

	// The tracker's lock guards the rest.

	uses    []use
	fewUses [2]use
	ended   chan struct{} // made by the first to wait for it
	// stuck is set when a wait for the stream ran out while this was its next command.
	stuck bool
	// untidy is the pages to tidy when it ends.
	untidy []*page
}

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
	if s == later.stream || later.known != nil && later.known.covers(s.actor, c.seq) {
		return true
	}
	if s.visitor != "" || later.stream.visitor != "" {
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
		c.observedAt.Store(s.observations[i].tick)
		s.tracker.mu.Unlock()
	}
	return c.observedAt.Load() < later.tick
}

// Begin returns the stream's next command, once its turn has come.
//
// A race is found by whichever of its two commands runs second. So that this is
// always the one that was queued second, a command waits here for its rivals:
// those queued earlier on other streams that may conflict with it. It waits only
// so long, since a rival may be blocked for good reasons and touch other bytes.
func (s *Stream) Begin(ctx context.Context) *Command {
	var expired <-chan time.Time
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	c := s.unfinished[0]
	for rival := c.rival(); rival != nil; rival = c.rival() {
		if rival.ended == nil {
			rival.ended = make(chan struct{})
		}
		if expired == nil {
			expired = time.After(patience)
		}
		ended, gaveUp := rival.ended, true
		s.tracker.mu.Unlock()
		select {
		case <-ended:
			gaveUp = false
		case <-expired:
		case <-ctx.Done():
		}
		s.tracker.mu.Lock()
		if gaveUp {
			if queued := rival.stream.unfinished; len(queued) > 0 {
				queued[0].stuck = true
			}
			break
		}
	}
	c.recall()
	return c
}

// WouldWait reports whether Begin would wait now.
func (s *Stream) WouldWait() bool {
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	return s.unfinished[0].rival() != nil
}

// End says that the command has run, or failed.
func (c *Command) End() {
	for _, p := range c.untidy {
		p.tidy(c)
	}
	c.untidy = nil
	c.stream.Skip()
}

func (c *Command) tidyLater(p *page) {
	c.stream.tracker.mu.Lock()
	defer c.stream.tracker.mu.Unlock()
	c.untidy = append(c.untidy, p)
}

// Skip ends the stream's next command without running it.
func (s *Stream) Skip() {
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	c := s.unfinished[0]
	s.unfinished[0] = nil
	if len(s.unfinished) == 1 {
		s.unfinished = s.unfinished[:0] // An idle stream keeps its room.
	} else {
		s.unfinished = s.unfinished[1:]
	}
	for _, u := range c.uses {
		if u.memory.users[s]--; u.memory.users[s] == 0 {
			delete(u.memory.users, s)
		}
	}
	// Records keep a command for long, so it must not keep other memory's shadow.
	c.uses, c.fewUses, c.known = nil, [2]use{}, nil
	if c.ended != nil {
		close(c.ended)
	}
}

// rival returns a command that c should wait for, or nil. The caller holds the lock.
func (c *Command) rival() *Command {
	for _, u := range c.uses {
		if rival := c.earlierUser(u, false); rival != nil {
			return rival
		}
	}
	return nil
}

// earlierUser returns an unfinished command, queued before c on another stream,
// that may conflict with a use. The caller holds the lock.
func (c *Command) earlierUser(u use, evenIfStuck bool) *Command {
	if len(u.memory.users) < 2 {
		return nil
	}
	for s := range u.memory.users {
		if s == c.stream || s.unfinished[0].stuck && !evenIfStuck {
			continue
		}
		for _, other := range s.unfinished {
			if other.tick > c.tick {
				break
			}
			for _, theirs := range other.uses {
				if (u.Writes || theirs.Writes) && theirs.overlaps(u.memory, u.Span.Offset, u.Span.Size) {
					return other
				}
			}
		}
	}
	return nil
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

// AccessAll declares that the command reads or writes every byte of its uses, as
// a copy or a collective does. It returns InvalidUsage if that races with another
// stream, or reads memory that has never been written.
func (c *Command) AccessAll() error {
	// The reads go first, or an operation in place would vouch for its own input.
	for _, kind := range [...]Kind{Read, Write} {
		for _, u := range c.uses {
			if u.Writes != (kind == Write) {
				continue
			}
			if err := c.access(u.memory, u.Span, kind, kind == Read); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Command) access(m *memory, span driver.Span, kind Kind, mustBeWritten bool) error {
	a := Access{wholeCommand, kind}
	var ends [2]uint64
	for at, end := span.Offset, span.Offset+span.Size; at < end; {
		number, lo := at/pageBytes, int(at%pageBytes)
		hi := int(min(pageBytes, end-number*pageBytes))
		bytes := rangeOf(lo, hi, ends[:0])
		if found := m.access(c, a, number, &bytes, mustBeWritten); found != nil {
			where := fmt.Sprintf("byte %d of %d", found.offset-span.Offset, span.Size)
			if err := c.streamRace(m, a, where, found); err != nil {
				return err
			}
			err := status.Errorf(status.InvalidUsage, "%s reads memory that was never written: %s", c.call, where)
			err.Advice = "A new buffer is undefined: fill or write it first, or read only the part that has been written."
			return err
		}
		at += int64(hi - lo)
	}
	return nil
}

// streamRace returns the error for a conflict if another stream is to blame, and otherwise nil.
func (c *Command) streamRace(m *memory, a Access, where string, found *conflict) error {
	other, theirs := found.other, found.access
	if other == nil {
		// The memory may be unwritten only because the command that writes it is still to run.
		c.stream.tracker.mu.Lock()
		other = c.earlierUser(use{Use{Span: driver.Span{Offset: found.offset, Size: 1}}, m}, true)
		c.stream.tracker.mu.Unlock()
		theirs = Access{wholeCommand, Write}
	}
	if other == nil || other == c {
		return nil
	}
	if c.stream.visitor != "" || other.stream.visitor != "" {
		err := status.Errorf(status.InvalidUsage, "race between ranks: %s %s, and %s it, with no signal or barrier to order them",
			c.describe(a), where, other.describe(theirs))
		err.Advice = "Have the rank that should go first send a signal that the other waits for, or put a SymmetricBarrier between them."
		return err
	}
	err := status.Errorf(status.InvalidUsage, "race between streams: %s %s, and %s it, with no event, Sync or Read to order them",
		c.describe(a), where, other.describe(theirs))
	err.Advice = "Record an event on the stream that should go first, and make the other wait for it."
	return err
}

func (c *Command) describe(a Access) string {
	if a.Line == wholeCommand {
		return fmt.Sprintf("%s on %s %s", c.call, c.stream, a.Kind)
	}
	return fmt.Sprintf("%s on %s, at %s, %s", c.call, c.stream, c.Lines[a.Line], a.Kind)
}
