package ring

import (
	"sync"
	"time"
)

// Writer is the sending half of an End. It is safe for concurrent use.
type Writer struct {
	pipe

	mu             sync.Mutex
	position       uint64 // our own count of bytes written
	readerPosition uint64 // the reader's position when we last looked
	overflow       []byte // what the ring had no room for
	flushing       bool   // a goroutine is seeing to that
	err            error
	closed         bool
}

// Write sends what encode appends to the slice that it is given. Calls to encode
// do not overlap. Unless somebody watches, the reader is woken only if urgent is
// set or the ring is filling.
//
// What does not fit waits on the heap, which the caller must bound. The error is
// ErrCorrupt, once a write has found the ring so.
func (w *Writer) Write(urgent bool, encode func([]byte) []byte) error {
	return w.write(0, urgent, encode)
}

// WriteAbout is a Write about a topic, such as a stream. It wakes the reader, unless the reader is in a [Reader.WaitIgnoring] on the topic.
func (w *Writer) WriteAbout(topic uint64, encode func([]byte) []byte) error {
	return w.write(topic, false, encode)
}

func (w *Writer) write(topic uint64, urgent bool, encode func([]byte) []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed || w.err != nil {
		return w.err
	}
	w.overflow = encode(w.overflow)
	w.push(urgent)
	if topic != 0 && w.ignored.Load() != topic {
		w.bell.Ring()
	}
	if len(w.overflow) > 0 && !w.flushing {
		w.flushing = true
		go w.flush()
	}
	return w.err
}

func (w *Writer) push(urgent bool) {
	// The reader's line is looked at only when the ring seems half full.
	if w.position-w.readerPosition+uint64(len(w.overflow)) > capacity/2 {
		consumed := w.consumed.Load()
		if consumed < w.readerPosition || consumed > w.position {
			w.err, w.overflow = ErrCorrupt, nil
			return
		}
		w.readerPosition = consumed
		urgent = urgent || w.position-w.readerPosition+uint64(len(w.overflow)) > capacity/2
	}
	n := min(len(w.overflow), capacity-int(w.position-w.readerPosition))
	first := copy(w.data[w.position%capacity:], w.overflow[:n])
	copy(w.data, w.overflow[first:n])
	w.position += uint64(n)
	if n == len(w.overflow) {
		w.overflow = w.overflow[:0]
	} else {
		w.overflow = w.overflow[n:]
	}
	w.written.Store(w.position)
	if urgent || w.watched.Load() != 0 {
		w.bell.Ring()
	}
}

// flush polls, because a full ring is rare: the reader is frozen or far behind.
func (w *Writer) flush() {
	const shortest, longest = 20 * time.Microsecond, 10 * time.Millisecond
	for pause := shortest; ; pause = min(2*pause, longest) {
		time.Sleep(pause)
		w.mu.Lock()
		before := w.position
		if !w.closed && w.err == nil {
			w.push(true)
		}
		if w.position != before {
			pause = shortest
		}
		more := len(w.overflow) > 0
		w.flushing = more
		w.mu.Unlock()
		if !more {
			return
		}
	}
}

// AfterWrites orders the caller after every write so far, in Go's memory
// model, which knows nothing of an order that goes through the peer.
func (w *Writer) AfterWrites() {
	w.mu.Lock()
	defer w.mu.Unlock()
}

// Heartbeat returns a number that changes while the peer's reader is alive.
func (w *Writer) Heartbeat() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return 0
	}
	return w.heartbeat.Load()
}

func (w *Writer) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed, w.overflow = true, nil
}
