package strict

import (
	"fmt"
	"sync/atomic"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// Stream is the shadow of a stream.
type Stream struct {
	tracker *Tracker
	handle  driver.Handle
	name    string
	id      StreamID
	slot    clockSlot
	// remoteName is set for a stream of another device, of which only the id is known besides.
	remoteName string
	// observed is the last command that the program has seen end.
	observed atomic.Uint64

	// The tracker's lock guards the rest.

	observations []observation
	waits        []wait
	unfinished   []*Command
	// lastCommand is the last that was submitted, and lastAwaited the last that a stream waited for.
	lastCommand, lastAwaited uint64
	released                 bool
	// usesSymmetric is set once it uses symmetric memory. Only then does it appear in vector clocks.
	usesSymmetric bool
	// snapshots has its vector clock after each command that advanced it, in order.
	snapshots []clockSnapshot
}

func (s *Stream) String() string {
	if s.remoteName != "" {
		return s.remoteName
	}
	if s.name == "" {
		return fmt.Sprintf("stream #%d", s.handle)
	}
	return fmt.Sprintf("stream %q", s.name)
}

// Use is memory that a command may access when it runs.
type Use struct {
	Span driver.Span
	// Writes is set unless it only reads.
	Writes bool
}

// Submit notes that the program has queued the stream's command numbered seq.
// Each must later be given to [Stream.Begin] and ended, in order.
func (s *Stream) Submit(seq uint64, op status.Call, uses ...Use) {
	c := &Command{stream: s, seq: seq, op: op}
	c.uses = make([]use, 0, len(uses))
	t := s.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timestamp++
	c.timestamp, c.after = t.timestamp, s.clockAfterWaits(seq)
	for _, u := range uses {
		if m := t.memories[u.Span.Memory]; m != nil && u.Span.Offset >= 0 && 0 < u.Span.Size && u.Span.Size <= m.size-u.Span.Offset {
			c.uses = append(c.uses, use{Use: u, memory: m, symmetric: m.symmetric})
			if m.symmetric {
				s.markSymmetricLocked()
			}
		}
	}
	for i := range c.uses {
		u := &c.uses[i]
		u.command = c
		u.queue().push(&u.link, u)
	}
	t.unfinished.push(&c.link, c)
	s.unfinished, s.lastCommand = append(s.unfinished, c), seq
}
