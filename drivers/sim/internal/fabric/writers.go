package fabric

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/accelkit/accelkit/internal/shm"
)

// Ranks write straight to each other's memory. None begins a write once the communicator has failed,
// but one that was stopped in the middle of a write finishes it whenever it is continued. This file
// tells a rank when the last such write has ended.

// writeGrace is how long an operation that has failed waits for writes in progress. Each is short,
// unless its rank is stopped.
const writeGrace = 250 * time.Millisecond

type writersState struct {
	watch sync.Once
	ended chan struct{}
	// watchers counts the goroutines that need the control block and the peers, less one for Close.
	// Whoever takes it below zero releases them.
	watchers atomic.Int32
}

// beginWrite announces a write to another rank's memory, which endWrite ends.
// It refuses once the communicator has failed: that rank may have reused the memory.
func (c *Comm) beginWrite() bool {
	c.ownCounters.writing.Add(1)
	if c.stopped() {
		c.endWrite()
		return false
	}
	return true
}

func (c *Comm) endWrite() { c.ownCounters.writing.Add(-1) }

// WritesEnded returns a channel that is closed once no peer can write to this rank's memory through
// the communicator, or the node has closed. After a collective, Share or Unshare has failed, and after
// Close, the memory that peers were given must not be reused until then.
func (c *Comm) WritesEnded() <-chan struct{} { return c.writers.ended }

// watchWriters closes WritesEnded when the peers' writes in progress have ended: before it returns,
// if that takes less than grace. The communicator has failed, or this rank has left it.
func (c *Comm) watchWriters(grace time.Duration) {
	c.writers.watch.Do(func() {
		next := 0
		ended := func() bool {
			for next < c.size && (next == c.rank || c.counters[next].writing.Load() == 0 || c.whyGone(next) != "") {
				next++
			}
			return next == c.size || c.node.isClosed()
		}
		for deadline := time.Now().Add(grace); !ended() && time.Now().Before(deadline); {
			time.Sleep(100 * time.Microsecond)
		}
		if ended() {
			close(c.writers.ended)
			return
		}
		c.writers.watchers.Add(1)
		go func() {
			for !ended() {
				time.Sleep(stallCheckInterval)
			}
			close(c.writers.ended)
			c.releaseMapping()
		}()
	})
}

// releaseMapping unmaps the control block and the peers' memory, unless they are still needed.
func (c *Comm) releaseMapping() {
	if c.writers.watchers.Add(-1) >= 0 {
		return
	}
	shm.Unmap(c.mapping)
	for _, p := range c.peers {
		if p != nil {
			p.release()
		}
	}
}
