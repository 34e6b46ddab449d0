package engine

import (
	"slices"
	"sync"
)

// inflight tracks a device's running operations that wait for other ranks, and keeps frees from overlapping them.
//
// A vendor's free waits for the device, and may let nothing be queued meanwhile.
// Behind an operation whose peer waits for more work from this rank, that is a
// deadlock. So a free is made only while no operation runs, and none begins until it returns.
type inflight struct {
	mu      sync.Mutex
	changed sync.Cond
	running []operation // oldest first
	frees   int         // waiting or under way
	stopped bool
}

// operation is a collective or a wait for a signal, which has been issued and is not known to have ended.
type operation struct {
	comm   *comm
	stream *stream // nil for one of the engine's own
	number uint64  // as in driver.Collective
	// For a WaitSignal, where the signal is and a value that ends the wait.
	signal          Region
	unblockingValue uint64
}

func (op operation) waitsForSignal() bool { return op.signal.Memory != nil }

// follows reports whether op could not start on the device until earlier has ended.
func (op operation) follows(earlier operation) bool {
	return op.comm == earlier.comm && !op.waitsForSignal() && !earlier.waitsForSignal()
}

// begin adds an operation that is about to be issued. It may first wait for a free.
func (f *inflight) begin(op operation) {
	f.mu.Lock()
	defer f.mu.Unlock()
	// To delay an operation that must wait anyway harms no peer, and leaves a gap for the free.
	for f.frees > 0 && !f.stopped && (len(f.running) == 0 || slices.ContainsFunc(f.running, op.follows)) {
		f.changed.Wait()
	}
	f.running = append(f.running, op)
}

// end forgets the oldest operation that a stream has on a communicator.
func (f *inflight) end(c *comm, s *stream) {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := slices.IndexFunc(f.running, func(op operation) bool { return op.comm == c && op.stream == s })
	f.running = slices.Delete(f.running, i, i+1)
	f.changed.Broadcast()
}

// of returns a communicator's running operations, oldest first.
func (f *inflight) of(c *comm) []operation {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.running), func(op operation) bool { return op.comm != c })
}

// whenIdle calls free once no operation runs.
func (f *inflight) whenIdle(free func()) {
	f.mu.Lock()
	f.frees++
	for len(f.running) > 0 && !f.stopped {
		f.changed.Wait()
	}
	f.mu.Unlock()

	free()

	f.mu.Lock()
	f.frees--
	f.changed.Broadcast()
	f.mu.Unlock()
}

// stop ends all waiting, when the device fails or closes. Its operations are then aborted, and never reported.
func (f *inflight) stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopped = true
	f.changed.Broadcast()
}
