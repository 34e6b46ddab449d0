package queue

import (
	"container/heap"
	"math"
	"sync"
	"sync/atomic"

	"github.com/accelkit/accelkit/internal/spin"
)

// waiters is the streams that sleep until one stream has passed a Mark. Each is woken by its own Mark
// alone, since a program that forks a stream for each step may have thousands of them.
type waiters struct {
	// count is raised before a waiter tests its condition, so a waker that reads 0 has nobody to wake.
	count atomic.Int32
	mu    sync.Mutex
	heap  waiterHeap
}

// awaitMark blocks s until another stream has passed a Mark, and returns any failure before that.
func (s *stream) awaitMark(other *stream, seq uint64) error {
	over := func() bool { return other.ended.Load() >= seq || other.commands.Stopped() }
	if !spin.Until(over) {
		w := &other.waiters
		w.mu.Lock()
		w.count.Add(1)
		sleeps := !over()
		if sleeps {
			s.awaited = seq
			heap.Push(&w.heap, s)
		} else {
			w.count.Add(-1)
		}
		w.mu.Unlock()
		if sleeps {
			<-s.woken
		}
	}
	return other.commands.FailureBy(seq)
}

// wakeThrough wakes those who wait for the commands up to seq.
func (w *waiters) wakeThrough(seq uint64) {
	if w.count.Load() == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.heap) > 0 && w.heap[0].awaited <= seq {
		s := w.heap[0]
		heap.Pop(&w.heap) // first, since s changes awaited once it is awake
		w.count.Add(-1)
		s.woken <- struct{}{}
	}
}

// stop ends the stream, and wakes all who wait for it.
func (s *stream) stop() {
	s.commands.Stop()
	s.waiters.wakeThrough(math.MaxUint64)
}

// waiterHeap is a heap of streams, by the command that they await.
type waiterHeap []*stream

func (h *waiterHeap) Len() int           { return len(*h) }
func (h *waiterHeap) Less(i, j int) bool { return (*h)[i].awaited < (*h)[j].awaited }
func (h *waiterHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *waiterHeap) Push(s any)         { *h = append(*h, s.(*stream)) }

func (h *waiterHeap) Pop() any {
	last := len(*h) - 1
	s := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return s
}
