package strict

import (
	"fmt"
	"slices"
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
	// remoteName is set for a stream of another device, of which only the id is known besides.
	remoteName string
	// observed is the last command that the program has seen end.
	observed atomic.Uint64

	// The tracker's lock guards the rest.

	observations []observation
	// after is the events that the stream has waited for. Commands share it, so it is never changed.
	after       []driver.Event
	unfinished  []*Command
	lastCommand uint64
	released    bool
	// usesSymmetric is set once it uses symmetric memory. Only then does it appear in vector clocks.
	usesSymmetric bool
	// snapshots has its vector clock after each command that advanced it, in order.
	snapshots []clockSnapshot
}

// observation says when the program first saw a stream reach seq.
type observation struct{ seq, timestamp uint64 }

// trimObservations merges the observations that come before every unfinished command, since no command
// can tell those apart.
func (s *Stream) trimObservations() {
	oldest := s.tracker.timestamp
	for _, other := range s.tracker.streams {
		if len(other.unfinished) > 0 {
			oldest = min(oldest, other.unfinished[0].timestamp)
		}
	}
	n := 0
	for n+1 < len(s.observations) && s.observations[n+1].timestamp < oldest {
		n++
	}
	// The spare capacity spreads the cost of the loop over streams across as many observations.
	s.observations = slices.Grow(slices.Delete(s.observations, 0, n), len(s.observations)-n+len(s.tracker.streams))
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

// Wait orders the commands that are submitted from now on after an event.
func (s *Stream) Wait(e driver.Event) {
	t := s.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	after := []driver.Event{e}
	for _, earlier := range s.after {
		switch other := t.streams[earlier.Stream]; {
		case earlier.Stream == e.Stream:
			after[0].Seq = max(e.Seq, earlier.Seq)
		case other != nil && other.observed.Load() < earlier.Seq:
			after = append(after, earlier)
		}
	}
	s.after = after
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
	c.uses = c.fewUses[:0]
	t := s.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timestamp++
	c.timestamp, c.after = t.timestamp, s.after
	for _, u := range uses {
		if m := t.memories[u.Span.Memory]; m != nil && u.Span.Offset >= 0 && 0 < u.Span.Size && u.Span.Size <= m.size-u.Span.Offset {
			c.uses = append(c.uses, use{u, m})
			m.users[s]++
			s.usesSymmetric = s.usesSymmetric || m.symmetric
		}
	}
	s.unfinished, s.lastCommand = append(s.unfinished, c), seq
}
