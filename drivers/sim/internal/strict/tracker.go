// Package strict is the simulator's strict mode. It finds reads of memory that
// was never written, and races between streams and between a kernel's threads.
//
// A race is two conflicting accesses to one byte that the program did not order.
// Only the program's order counts, never the order in which things happened to run.
//
// A [Tracker] learns that order as commands are submitted. When a [Command]
// runs it declares what it reads and writes; a kernel does so through a [Group]
// for each core, which also checks the threads of a group against each other.
package strict

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// Tracker is the shadow of one device. Memory that it has not been told of is not checked.
type Tracker struct {
	mu       sync.Mutex
	memories map[driver.Handle]*memory
	// streams keeps a released stream until the program has seen all of it end.
	streams map[driver.Handle]*Stream
	// tick counts submissions and observations, which gives them one order.
	tick uint64

	// device is the Device of its streams' actors.
	device uint64
	// settled is the order between devices that the program has seen hold.
	settled Clock
}

// NewTracker returns the shadow of a device with no memory and no streams.
func NewTracker() *Tracker {
	return &Tracker{memories: map[driver.Handle]*memory{}, streams: map[driver.Handle]*Stream{}, device: rand.Uint64()}
}

// AddMemory starts to check an allocation. Memory that others than this device's
// commands can write, such as pinned host memory, is initialized: it counts as written.
func (t *Tracker) AddMemory(h driver.Handle, size int64, initialized bool) {
	m := newMemory(size, initialized)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.memories[h] = m
}

// AddStream starts to follow a stream. Its name, which may be empty, is for messages.
func (t *Tracker) AddStream(h driver.Handle, name string) *Stream {
	s := &Stream{tracker: t, handle: h, name: name, actor: Actor{t.device, h}}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.streams[h] = s
	return s
}

// Release forgets memory or a stream, and ignores any other handle.
func (t *Tracker) Release(h driver.Handle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.memories, h)
	if s := t.streams[h]; s != nil {
		s.released = true
		t.forgetIfOver(s)
	}
}

func (t *Tracker) forgetIfOver(s *Stream) {
	if s.released && s.observed.Load() >= s.lastCommand {
		delete(t.streams, s.handle)
	}
}

// Notify takes the Observed and Recycled notices, in order with the calls to [Stream.Submit].
func (t *Tracker) Notify(n driver.Notice) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m := t.memories[n.Memory]; n.Kind == driver.Recycled && m != nil {
		t.memories[n.Memory] = newMemory(m.size, m.initialized)
	}
	if s := t.streams[n.Event.Stream]; n.Kind == driver.Observed && s != nil && n.Event.Seq > s.observed.Load() {
		t.tick++
		if len(s.observations) == cap(s.observations) {
			s.trimObservations()
		}
		s.observations = append(s.observations, observation{n.Event.Seq, t.tick})
		s.observed.Store(n.Event.Seq)
		s.settle(n.Event.Seq)
		t.forgetIfOver(s)
	}
}

// Stream is the shadow of a stream.
type Stream struct {
	tracker *Tracker
	handle  driver.Handle
	name    string
	actor   Actor
	// visitor names a stream of another device, which has nothing else here.
	visitor string
	// observed is the last command that the program has seen end.
	observed atomic.Uint64

	// The tracker's lock guards the rest.

	observations []observation
	// after is the events that the stream has waited for. Commands share it, so it is never changed.
	after       []driver.Event
	unfinished  []*Command
	lastCommand uint64
	released    bool
	// shares is set once it uses symmetric memory, and lessons is its order with other devices.
	shares  bool
	lessons []lesson
}

// observation says when the program first saw a stream reach seq.
type observation struct{ seq, tick uint64 }

// trimObservations merges those that come before every unfinished command, which cannot tell them apart.
func (s *Stream) trimObservations() {
	oldest := s.tracker.tick
	for _, other := range s.tracker.streams {
		if len(other.unfinished) > 0 {
			oldest = min(oldest, other.unfinished[0].tick)
		}
	}
	n := 0
	for n+1 < len(s.observations) && s.observations[n+1].tick < oldest {
		n++
	}
	// The room keeps this from running more often than once for each stream.
	s.observations = slices.Grow(slices.Delete(s.observations, 0, n), len(s.observations)-n+len(s.tracker.streams))
}

func (s *Stream) String() string {
	if s.visitor != "" {
		return s.visitor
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
func (s *Stream) Submit(seq uint64, call status.Call, uses ...Use) {
	c := &Command{stream: s, seq: seq, call: call}
	c.uses = c.fewUses[:0]
	t := s.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tick++
	c.tick, c.after = t.tick, s.after
	for _, u := range uses {
		if m := t.memories[u.Span.Memory]; m != nil && u.Span.Offset >= 0 && 0 < u.Span.Size && u.Span.Size <= m.size-u.Span.Offset {
			c.uses = append(c.uses, use{u, m})
			m.users[s]++
			s.shares = s.shares || m.symmetric
		}
	}
	s.unfinished, s.lastCommand = append(s.unfinished, c), seq
}
