package fabric

import (
	"context"
	"slices"
	"sync"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/collective/ranks"
	"github.com/accelkit/accelkit/internal/shm"
)

// maxSymmetric is the most symmetric allocations that a communicator has at a time.
const maxSymmetric = 4096

type symmetricState struct {
	mu    sync.Mutex // locked throughout Share and Unshare
	inUse []bool     // by slot; alike on every rank, since all make the same calls
}

// Slot names a symmetric allocation, on every rank.
type Slot int

// Address is a place in symmetric memory.
type Address struct {
	Slot   Slot
	Offset int64
}

// NoMemory is what a rank passes to Share when it could not allocate.
const NoMemory = -1

// Share makes the memory at an offset in this rank's device the counterpart of what
// the other ranks pass. It returns once all have. If any passed NoMemory, all get OutOfMemory.
func (c *Comm) Share(ctx context.Context, offset int64) (Slot, error) {
	if err := c.lockMapping(); err != nil {
		return 0, err
	}
	defer c.unlockMapping()
	state := &c.symmetric
	state.mu.Lock()
	defer state.mu.Unlock()
	slot := slices.Index(state.inUse, false)
	if slot < 0 {
		if slot = len(state.inUse); slot == maxSymmetric {
			return 0, status.Errorf(status.OutOfMemory, "the communicator has reached the limit of %d symmetric allocations", maxSymmetric)
		}
		state.inUse = append(state.inUse, false)
	}
	c.ownData.symmetric[slot].Store(offset)
	offsets, err := c.hostBarrier(ctx, "allocate symmetric memory", offset)
	if err != nil {
		c.watchWriters(writeGrace) // another rank may have passed the barrier
		return 0, err
	}
	if short := ranks.Where(c.size, func(r int) bool { return offsets[r] == NoMemory }); len(short) > 0 {
		return 0, status.Errorf(status.OutOfMemory, "there is not enough memory on %s", ranks.List(short))
	}
	state.inUse[slot] = true
	return Slot(slot), nil
}

// Unshare undoes Share. If it succeeds, no rank uses the memory any more.
func (c *Comm) Unshare(ctx context.Context, slot Slot) error {
	if err := c.lockMapping(); err != nil {
		return err
	}
	defer c.unlockMapping()
	c.symmetric.mu.Lock()
	defer c.symmetric.mu.Unlock()
	c.symmetric.inUse[slot] = false
	slots, err := c.hostBarrier(ctx, "free symmetric memory", int64(slot))
	if odd := slices.IndexFunc(slots, func(s int64) bool { return s != int64(slot) }); odd >= 0 {
		c.fail(status.InvalidUsage, "the ranks disagree: ranks %d and %d freed symmetric buffers in different orders", c.rank, odd)
		err = c.failure()
	}
	if err != nil {
		c.watchWriters(writeGrace)
	}
	return err
}

func (c *Comm) resolve(rank int, a Address) []byte {
	return c.memory[rank][c.rankData[rank].symmetric[a.Slot].Load()+a.Offset:]
}

// access runs f on a peer's symmetric memory, and returns the communicator's failure if f does not succeed.
func (c *Comm) access(peer int, f func() bool) error {
	if err := c.lockMapping(); err != nil {
		return err
	}
	defer c.unlockMapping()
	if !c.checkPresent(peer) || !f() {
		return c.failure()
	}
	return nil
}

// checkPresent fails the communicator if a rank has left it, which frees its symmetric memory. It
// reports whether the communicator is still good.
func (c *Comm) checkPresent(rank int) bool {
	if c.counters[rank].left.Load() {
		c.failIfGone(func(r int) bool { return r == rank })
	}
	return !c.failed()
}

// beginPut is beginWrite for a one-sided write. The peer does not expect it, and so may have left.
func (c *Comm) beginPut(peer int) bool {
	if !c.beginWrite() {
		return false
	}
	if !c.checkPresent(peer) {
		c.endWrite()
		return false
	}
	return true
}

// Put copies src to a rank's symmetric memory.
func (c *Comm) Put(peer int, dst Address, src []byte) error {
	return c.access(peer, func() bool {
		to := c.resolve(peer, dst)
		for at := 0; at < len(src); at += chunkBytes {
			if !c.beginPut(peer) {
				return false
			}
			copy(to[at:], src[at:min(at+chunkBytes, len(src))])
			c.endWrite()
		}
		return true
	})
}

// Get fills dst from a rank's symmetric memory.
func (c *Comm) Get(peer int, dst []byte, src Address) error {
	return c.access(peer, func() bool { return c.pull(dst, c.resolve(peer, src)) && c.checkPresent(peer) })
}

// Signal updates a signal on a rank. Whoever sees the update also sees this rank's earlier puts.
func (c *Comm) Signal(peer int, signal Address, update driver.SignalUpdate, value uint64) error {
	return c.access(peer, func() bool {
		if !c.beginPut(peer) {
			return false
		}
		if word := shm.Uint64(c.resolve(peer, signal), 0); update == driver.SignalAdd {
			word.Add(value)
		} else {
			word.Store(value)
		}
		c.endWrite()
		for i := range auxBells {
			c.counters[peer].auxBell(i).Ring()
		}
		return true
	})
}

// WaitSignal waits until a signal of this rank satisfies a comparison with a value. Any rank might
// update it, so the wait fails if any rank dies, or once all the others have left.
func (c *Comm) WaitSignal(ctx context.Context, signal Address, compare driver.Comparison, value uint64) error {
	return c.access(c.rank, func() bool {
		word := shm.Uint64(c.resolve(c.rank, signal), 0)
		ready := func() bool { return satisfies(word.Load(), compare, value) }
		return c.awaitAux(ctx, ready, func() {
			left := len(ranks.Where(c.size, func(r int) bool { return c.counters[r].left.Load() }))
			c.failIfGone(func(r int) bool { return !ready() && (left == c.size-1 || !c.counters[r].left.Load()) })
		})
	})
}

func satisfies(signal uint64, compare driver.Comparison, value uint64) bool {
	switch compare {
	case driver.Equal:
		return signal == value
	case driver.NotEqual:
		return signal != value
	case driver.Greater:
		return signal > value
	case driver.GreaterOrEqual:
		return signal >= value
	case driver.Less:
		return signal < value
	default:
		return signal <= value
	}
}
