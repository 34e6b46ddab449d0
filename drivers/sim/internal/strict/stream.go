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
	// remoteName names a stream of another device, which has nothing else here.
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
	// usesSymmetric is set once it uses symmetric memory, and lessons is its order with other devices.
	usesSymmetric bool
	snapshots     []clockSnapshot
}

// observation says when the program first saw a stream reach seq.
type observation struct{ seq, timestamp uint64 }

// trimObservations merges those that come before every unfinished command, which cannot tell them apart.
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
	// The room keeps this from running more often than once for each stream.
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
