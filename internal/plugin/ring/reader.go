package ring

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/accelkit/accelkit/internal/spin"
)

// Consumer is given the bytes that have arrived, and returns how many of them it
// has used. The rest come again, with more behind them.
type Consumer func([]byte) (used int, err error)

// Reader is the receiving half of an End. It is safe for concurrent use, except
// that one goroutine at a time may Wait.
type Reader struct {
	pipe

	mu       sync.Mutex
	position atomic.Uint64 // our own count of bytes read
	unused   []byte
	watchers int
	err      error

	closed  atomic.Bool
	waiting sync.Mutex // held by Wait, which looks at the mapping without mu
}

// Read hands what has arrived to consume. Its first error, or ErrCorrupt, is
// returned from then on.
func (r *Reader) Read(consume Consumer) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.read(consume)
}

// TryRead is Read, unless another goroutine is reading.
func (r *Reader) TryRead(consume Consumer) error {
	if !r.mu.TryLock() {
		return nil
	}
	defer r.mu.Unlock()
	return r.read(consume)
}

func (r *Reader) read(consume Consumer) error {
	if r.closed.Load() || r.err != nil {
		return r.err
	}
	position, written := r.position.Load(), r.written.Load()
	if written == position {
		return nil
	}
	if written-position > capacity {
		r.err = ErrCorrupt
		return r.err
	}
	start, n := int(position%capacity), int(written-position)
	first := min(n, capacity-start)
	r.unused = append(append(r.unused, r.data[start:start+first]...), r.data[:n-first]...)
	r.position.Store(written)

	var used int
	if used, r.err = consume(r.unused); used > 0 {
		r.unused = r.unused[:copy(r.unused, r.unused[used:])]
	}
	// The writer looks only when the ring seems half full, so it need not hear of every read.
	if written/(capacity/8) != position/(capacity/8) {
		r.consumed.Store(written)
	}
	return r.err
}

// Wait returns when there may be something to read, or after the timeout. It
// spins first if eager is set. Each call advances the heartbeat that the writer sees.
// It reports whether the ring is still open.
func (r *Reader) Wait(eager bool, timeout time.Duration) bool { return r.wait(0, eager, timeout) }

// WaitIgnoring is Wait for a reader that is in no hurry for one topic, which is not 0:
// writes about it do not wake the reader, and so cost the writer no system call.
func (r *Reader) WaitIgnoring(topic uint64, timeout time.Duration) bool {
	return r.wait(topic, false, timeout)
}

func (r *Reader) wait(topic uint64, eager bool, timeout time.Duration) bool {
	r.waiting.Lock()
	defer r.waiting.Unlock()
	if r.closed.Load() {
		return false
	}
	r.heartbeat.Add(1)
	ready := func() bool { return r.written.Load() != r.position.Load() || r.closed.Load() }
	if eager && spin.Until(ready) {
		return true
	}
	if topic != 0 {
		r.ignored.Store(topic)
		defer r.ignored.Store(0)
	}
	// A thread that sleeps in a system call keeps its processor for a while, and
	// with it the goroutines that the last read made runnable.
	runtime.Gosched()
	r.bell.Sleep(ready, timeout)
	return true
}

// Watch adds delta to the number of those who want the reader woken for every
// write, and not only for urgent ones. A Read after Watch(1) finds whatever did
// not wake it.
func (r *Reader) Watch(delta int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed.Load() {
		return
	}
	r.watchers += delta
	r.watched.Store(uint32(r.watchers))
}

func (r *Reader) close() {
	r.mu.Lock()
	r.closed.Store(true)
	r.mu.Unlock()
	r.bell.Wake()
	r.waiting.Lock()
	defer r.waiting.Unlock()
}
