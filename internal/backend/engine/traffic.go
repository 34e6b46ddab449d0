package engine

import (
	"slices"
	"sync"
)

// traffic is a device's operations that wait for other ranks. It keeps them apart from frees.
//
// A vendor's free waits for the device, and may let nothing be queued meanwhile.
// Behind an operation whose peer waits for more work from this rank, that is a
// deadlock. So a free is made only while no operation runs, and none begins until it returns.
type traffic struct {
	mu      sync.Mutex
	changed sync.Cond
	running []operation // oldest first
	frees   int         // waiting or under way
	stopped bool
}

// operation is a command that has been issued and is not known to have ended.
type operation struct {
	comm   *comm
	stream *stream // nil for one of the engine's own
	number uint64
	// For a WaitSignal, where the signal is and a value that ends the wait.
	signal  Region
	passKey uint64
}

func (op operation) waitsForSignal() bool { return op.signal.Memory != nil }

// follows reports whether op could not start on the device until earlier has ended.
func (op operation) follows(earlier operation) bool {
	return op.comm == earlier.comm && !op.waitsForSignal() && !earlier.waitsForSignal()
}

func (t *traffic) begin(op operation) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// To hold back an operation that must wait anyway harms no peer, and leaves a gap for the free.
	for t.frees > 0 && !t.stopped && (len(t.running) == 0 || slices.ContainsFunc(t.running, op.follows)) {
		t.changed.Wait()
	}
	t.running = append(t.running, op)
}

// end forgets the oldest operation that a stream has on a communicator.
func (t *traffic) end(c *comm, s *stream) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.IndexFunc(t.running, func(op operation) bool { return op.comm == c && op.stream == s })
	t.running = slices.Delete(t.running, i, i+1)
	t.changed.Broadcast()
}

func (t *traffic) of(c *comm) []operation {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.running), func(op operation) bool { return op.comm != c })
}

// whenIdle calls free once no operation runs.
func (t *traffic) whenIdle(free func()) {
	t.mu.Lock()
	t.frees++
	for len(t.running) > 0 && !t.stopped {
		t.changed.Wait()
	}
	t.mu.Unlock()

	free()

	t.mu.Lock()
	t.frees--
	t.changed.Broadcast()
	t.mu.Unlock()
}

// stop ends all waiting, when the device fails or closes. Its operations are then aborted, and never reported.
func (t *traffic) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped = true
	t.changed.Broadcast()
}
