// Package strict is the simulator's strict mode. It finds reads of memory that was never written, and
// races between streams, between ranks and between a kernel's threads.
//
// A race is two conflicting accesses to one byte that the program did not order. Only the program's
// order counts, never the order in which things happened to run.
//
// As in other race detectors, each device, stream, command and allocation has a shadow: the state that
// is kept here about it. A [Tracker] records the program's order as commands are submitted. When a
// [Command] runs it declares what it reads and writes; a kernel does so through a [GroupChecker] for
// each core, which also checks the threads of a group against each other.
package strict

import (
	"math/rand/v2"
	"sync"

	"github.com/accelkit/accelkit/accel/driver"
)

// Tracker is the shadow of one device. Memory that it has not been told of is not checked.
type Tracker struct {
	mu       sync.Mutex
	memories map[driver.Handle]*memory
	// streams keeps a released stream until the program has seen all of it end.
	streams map[driver.Handle]*Stream
	// timestamp is a counter that puts submissions and observations in one order.
	timestamp uint64
	// unfinished is the commands that have been submitted and have not ended.
	unfinished list[*Command]
	// slots counts the slots of local clocks, and freeSlots has those that no stream owns.
	slots     uint
	freeSlots []clockSlot
	// inVectorClocks is the streams that use symmetric memory, or have acquired a vector clock.
	inVectorClocks map[*Stream]struct{}

	// device is a random number, the Device of its streams' ids.
	device uint64
	// observedClock covers all that the program has seen end, as far as other devices are concerned.
	// Every command that begins from now on comes after it.
	observedClock VectorClock
}

// NewTracker returns the shadow of a device with no memory and no streams.
func NewTracker() *Tracker {
	return &Tracker{memories: map[driver.Handle]*memory{}, streams: map[driver.Handle]*Stream{},
		inVectorClocks: map[*Stream]struct{}{}, device: rand.Uint64()}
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
	s := &Stream{tracker: t, handle: h, name: name, id: StreamID{t.device, h}}
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := len(t.freeSlots) - 1; last >= 0 {
		s.slot, t.freeSlots = t.freeSlots[last], t.freeSlots[:last]
	} else {
		s.slot.index = t.slots
		t.slots++
	}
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
		t.forgetIfDone(s)
	}
}

func (t *Tracker) forgetIfDone(s *Stream) {
	if s.released && s.observed.Load() >= s.lastCommand && len(s.waits) == 0 && t.streams[s.handle] == s {
		delete(t.streams, s.handle)
		delete(t.inVectorClocks, s)
		t.freeSlots = append(t.freeSlots, clockSlot{s.slot.index, s.slot.base + max(s.lastCommand, s.lastAwaited)})
	}
}

// oldestUnfinished returns the least timestamp of any command that is running or still to run.
func (t *Tracker) oldestUnfinished() uint64 {
	if first := t.unfinished.first; first != nil {
		return first.value.timestamp
	}
	return t.timestamp + 1
}

// Notify takes the Observed and Recycled notices, in order with the calls to [Stream.Submit].
func (t *Tracker) Notify(n driver.Notice) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m := t.memories[n.Memory]; n.Kind == driver.Recycled && m != nil {
		t.memories[n.Memory] = newMemory(m.size, m.initialized)
	}
	if s := t.streams[n.Event.Stream]; n.Kind == driver.Observed && s != nil {
		t.observe(s, n.Event.Seq)
	}
}
