package shm

import (
	"sync/atomic"
	"time"
)

// Bell is a doorbell: it lets any process wake one sleeper. It is a futex word in shared
// memory that is 1 while the sleeper sleeps.
//
// The sleeper sleeps on this flag and not on the counter that it awaits: a counter can
// change between the last check and the sleep, and its wake-up be lost.
type Bell struct{ asleep *atomic.Uint32 }

// BellAt returns the bell at an offset, a multiple of 4, in a mapping.
func BellAt(b []byte, offset int) Bell { return Bell{Uint32(b, offset)} }

// Sleep returns when the bell rings or the timeout passes, or at once if ready
// is true. It may return early. It blocks an OS thread meanwhile.
func (b Bell) Sleep(ready func() bool, timeout time.Duration) {
	b.asleep.Store(1)
	if !ready() {
		sleepWhileSet(b.asleep, timeout)
	}
	b.asleep.Store(0)
}

// Ring wakes the sleeper. Call it after making ready true. It costs one load when nobody sleeps.
func (b Bell) Ring() {
	if b.asleep.Load() != 0 && b.asleep.Swap(0) != 0 {
		wake(b.asleep)
	}
}

// Wake is Ring for a bell that a peer may have corrupted: it always makes the system call.
func (b Bell) Wake() {
	b.asleep.Store(0)
	wake(b.asleep)
}
