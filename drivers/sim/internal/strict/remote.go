package strict

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// Symmetric memory is accessed by other devices' streams too. Their accesses come to
// the owner's tracker as visits, and their order as clocks, which signals and
// collectives carry from one device to another as the commands run.

// Actor names a stream among those of all devices.
type Actor struct {
	Device uint64
	Stream driver.Handle
}

// Clock has, for streams that use symmetric memory, the last command that comes
// before some point. It is never changed once it has been made.
type Clock map[Actor]uint64

// maxActors bounds a Clock. One that would outgrow it comes after everything, so races go unseen but none is made up.
const maxActors = 1536

// everyone, in a clock, stands for all streams.
var everyone Actor

func (c Clock) covers(a Actor, seq uint64) bool { return c[a] >= seq || c[everyone] != 0 }

// Merge returns a clock that comes after both.
func (c Clock) Merge(other Clock) Clock {
	var merged Clock
	for a, seq := range other {
		if c.covers(a, seq) {
			continue
		}
		if merged == nil {
			merged = make(Clock, len(c)+1)
			maps.Copy(merged, c)
		}
		merged[a] = seq
	}
	switch {
	case merged == nil:
		return c
	case len(merged) > maxActors:
		return Clock{everyone: 1}
	}
	return merged
}

const entryBytes = 24

// Append appends the clock's encoding.
func (c Clock) Append(b []byte) []byte {
	for a, seq := range c {
		for _, word := range [...]uint64{a.Device, uint64(a.Stream), seq} {
			b = binary.LittleEndian.AppendUint64(b, word)
		}
	}
	return b
}

// ParseClock undoes Append.
func ParseClock(b []byte) Clock {
	c := make(Clock, len(b)/entryBytes)
	for word := binary.LittleEndian.Uint64; len(b) >= entryBytes; b = b[entryBytes:] {
		c[Actor{word(b), driver.Handle(word(b[8:]))}] = word(b[16:])
	}
	return c
}

// lesson is all that a stream has learnt from other devices by the end of a command.
type lesson struct {
	seq   uint64
	clock Clock
}

// maxLessons bounds what a stream that nobody waits for keeps.
const maxLessons = 1024

// learntBy returns what the stream knew at a command. The caller holds the lock.
func (s *Stream) learntBy(seq uint64) Clock {
	if n := s.lessonsThrough(seq); n > 0 {
		return s.lessons[n-1].clock
	}
	return nil
}

func (s *Stream) lessonsThrough(seq uint64) int {
	n, _ := slices.BinarySearchFunc(s.lessons, seq+1, func(l lesson, seq uint64) int { return cmp.Compare(l.seq, seq) })
	return n
}

// settle makes all later commands come after a point that the program has seen. The caller holds the lock.
func (s *Stream) settle(seq uint64) {
	t := s.tracker
	t.settled = t.settled.Merge(s.learntBy(seq)).Merge(s.at(seq))
	s.lessons = s.lessons[s.lessonsThrough(seq):]
}

// at returns a point of the stream as a clock, if other devices could care. The caller holds the lock.
func (s *Stream) at(seq uint64) Clock {
	if !s.shares {
		return nil
	}
	return Clock{s.actor: seq}
}

// recall works out what a command that is about to run knows of other devices. The caller holds the lock.
func (c *Command) recall() {
	t := c.stream.tracker
	c.known = c.stream.learntBy(c.seq).Merge(t.settled)
	for _, e := range c.after {
		if other := t.streams[e.Stream]; other != nil {
			c.known = c.known.Merge(other.learntBy(e.Seq))
		}
	}
}

// Share says that an allocation is symmetric.
func (t *Tracker) Share(h driver.Handle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m := t.memories[h]; m != nil {
		m.symmetric = true
	}
}

// Share says that the stream has been given a command on symmetric memory.
func (s *Stream) Share() {
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	s.shares = true
}

// Clock returns all that the running command comes after, and the command itself.
func (c *Command) Clock() Clock {
	t := c.stream.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	clock := c.known.Merge(c.stream.at(c.seq))
	for _, e := range c.after {
		if other := t.streams[e.Stream]; other != nil {
			clock = clock.Merge(other.at(e.Seq))
		}
	}
	return clock
}

// Learn puts the rest of the running command, and what follows it, after a clock.
func (c *Command) Learn(clock Clock) {
	if len(clock) == 0 {
		return
	}
	s := c.stream
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	c.known = c.known.Merge(clock)
	if len(s.lessons) == maxLessons {
		s.lessons[1].seq = s.lessons[0].seq // knowing too early hides a race; forgetting would make one up
		s.lessons = s.lessons[1:]
	}
	s.lessons = append(s.lessons, lesson{c.seq, c.known})
}

// Touch is one access to symmetric memory.
type Touch struct {
	Span driver.Span
	Kind Kind
	// MustBeWritten is set if it depends on what the memory held.
	MustBeWritten bool
}

// Touch checks an access that the running command did not declare when it was submitted.
func (c *Command) Touch(touch Touch) error {
	t := c.stream.tracker
	t.mu.Lock()
	m := t.memories[touch.Span.Memory]
	t.mu.Unlock()
	if m == nil {
		return nil
	}
	if s := touch.Span; s.Offset < 0 || s.Size < 0 || s.Size > m.size-s.Offset {
		return errors.New("the access lies outside its allocation")
	}
	return c.access(m, touch.Span, touch.Kind, touch.MustBeWritten)
}

// Visitor is a running command, as another device's tracker needs to know it.
type Visitor struct {
	Actor  Actor
	Seq    uint64
	Stream string
	Call   status.Call
}

// Visitor returns the command's introduction.
func (c *Command) Visitor() Visitor {
	return Visitor{c.stream.actor, c.seq, fmt.Sprintf("%.200s", c.stream), c.call}
}

// Admit returns the shadow here of another device's command, which comes after a
// clock. home names that device in messages. The command can only Touch.
func (t *Tracker) Admit(v Visitor, home string, after Clock) *Command {
	s := &Stream{tracker: t, actor: v.Actor, visitor: v.Stream + " of " + home}
	return &Command{stream: s, seq: v.Seq, call: v.Call, known: after}
}
