package strict

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
)

// This file orders commands across devices, which matters for symmetric memory. The order is kept
// in vector clocks, which signals and collectives carry from one device to another as commands run.

// StreamID names a stream among those of all devices.
type StreamID struct {
	Device uint64
	Stream driver.Handle
}

// VectorClock maps each stream that uses symmetric memory to its last command that happens before some
// operation. It is immutable.
type VectorClock map[StreamID]uint64

// maxClockEntries bounds a VectorClock. One that would outgrow it comes after everything, so races may
// go unseen but none is falsely reported.
const maxClockEntries = 1536

// allStreams is the key of a vector clock that comes after everything.
var allStreams StreamID

func (c VectorClock) covers(a StreamID, seq uint64) bool { return c[a] >= seq || c[allStreams] != 0 }

// Merge returns a vector clock that comes after both.
func (c VectorClock) Merge(other VectorClock) VectorClock {
	var merged VectorClock
	for a, seq := range other {
		if c.covers(a, seq) {
			continue
		}
		if merged == nil {
			merged = make(VectorClock, len(c)+1)
			maps.Copy(merged, c)
		}
		merged[a] = seq
	}
	switch {
	case merged == nil:
		return c
	case len(merged) > maxClockEntries:
		return VectorClock{allStreams: 1}
	}
	return merged
}

const entryBytes = 24

// Append appends the vector clock's encoding.
func (c VectorClock) Append(b []byte) []byte {
	for a, seq := range c {
		for _, word := range [...]uint64{a.Device, uint64(a.Stream), seq} {
			b = binary.LittleEndian.AppendUint64(b, word)
		}
	}
	return b
}

// ParseVectorClock undoes Append.
func ParseVectorClock(b []byte) VectorClock {
	c := make(VectorClock, len(b)/entryBytes)
	for word := binary.LittleEndian.Uint64; len(b) >= entryBytes; b = b[entryBytes:] {
		c[StreamID{word(b), driver.Handle(word(b[8:]))}] = word(b[16:])
	}
	return c
}

// clockSnapshot is a stream's vector clock at the end of one command.
type clockSnapshot struct {
	seq   uint64
	clock VectorClock
}

// maxSnapshots bounds the snapshots of a stream that the program never waits for.
const maxSnapshots = 1024

// clockAt returns the stream's vector clock at a command. The tracker must be locked.
func (s *Stream) clockAt(seq uint64) VectorClock {
	if n := s.snapshotsThrough(seq); n > 0 {
		return s.snapshots[n-1].clock
	}
	return nil
}

func (s *Stream) snapshotsThrough(seq uint64) int {
	n, _ := slices.BinarySearchFunc(s.snapshots, seq+1, func(l clockSnapshot, seq uint64) int { return cmp.Compare(l.seq, seq) })
	return n
}

// mergeObserved makes all later commands come after a position that the program has seen the stream
// reach. The tracker must be locked.
func (s *Stream) mergeObserved(seq uint64) {
	t := s.tracker
	t.observedClock = t.observedClock.Merge(s.clockAt(seq)).Merge(s.positionClock(seq))
	s.snapshots = s.snapshots[s.snapshotsThrough(seq):]
}

// positionClock returns a position in the stream as a vector clock, or nil if the stream uses no
// symmetric memory. The tracker must be locked.
func (s *Stream) positionClock(seq uint64) VectorClock {
	if !s.usesSymmetric {
		return nil
	}
	return VectorClock{s.id: seq}
}

// initVectorClock sets the vector clock of a command that is about to run. The tracker must be locked.
func (c *Command) initVectorClock() {
	t := c.stream.tracker
	c.vectorClock = c.stream.clockAt(c.seq).Merge(t.observedClock)
	for other := range t.inVectorClocks {
		if seq := other.coveredBy(c.after); seq > 0 {
			c.vectorClock = c.vectorClock.Merge(other.clockAt(seq))
		}
	}
}

// VectorClock returns all that the running command comes after, and the command itself.
func (c *Command) VectorClock() VectorClock {
	t := c.stream.tracker
	t.mu.Lock()
	defer t.mu.Unlock()
	clock := c.vectorClock.Merge(c.stream.positionClock(c.seq))
	for other := range t.inVectorClocks {
		if seq := other.coveredBy(c.after); seq > 0 {
			clock = clock.Merge(other.positionClock(seq))
		}
	}
	return clock
}

// Acquire orders the rest of the running command, and what follows it, after a vector clock.
func (c *Command) Acquire(clock VectorClock) {
	if len(clock) == 0 {
		return
	}
	s := c.stream
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	c.vectorClock = c.vectorClock.Merge(clock)
	s.tracker.inVectorClocks[s] = struct{}{}
	if len(s.snapshots) == maxSnapshots {
		s.snapshots[1].seq = s.snapshots[0].seq // acquiring too early can hide a race; forgetting would report a false one
		s.snapshots = s.snapshots[1:]
	}
	s.snapshots = append(s.snapshots, clockSnapshot{c.seq, c.vectorClock})
}
