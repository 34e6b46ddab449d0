package sim

import (
	"context"
	"sync/atomic"
	"time"
)

// A rank that is stopped in the middle of a write to this device finishes it when it is continued,
// however long ago the communicator failed. So the part of the arena that it knows of is kept out of
// use until then, and a buffer that lies there moves.

// block is an allocated part of the arena. It is freed when its last reference is released.
type block struct {
	arena  *arena
	offset int64
	bytes  []byte
	refs   atomic.Int32
}

func (a *arena) newBlock(size int64) (*block, error) {
	offset, err := a.alloc(size)
	if err != nil {
		return nil, err
	}
	b := &block{arena: a, offset: offset, bytes: a.bytes[offset:][:size:size]}
	b.refs.Store(1)
	return b, nil
}

func (b *block) release() {
	if b.refs.Add(-1) == 0 {
		b.arena.free(b.offset, int64(len(b.bytes)))
	}
}

// quarantine keeps the block from being freed before a channel is closed.
func (b *block) quarantine(until <-chan struct{}) {
	if isClosed(until) {
		return
	}
	b.refs.Add(1)
	go func() {
		<-until
		b.release()
	}()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// moveRetry is how often a buffer that cannot move yet tries again.
const moveRetry = 5 * time.Millisecond

// evacuate returns once no peer can write to the buffers of the stream's collectives on c, which has
// failed. Either the peers' writes have ended, or the buffers have moved.
func (s *stream) evacuate(ctx context.Context, c *comm) {
	ended := c.WritesEnded()
	if isClosed(ended) {
		return
	}
	exposed := map[*memory]*block{}
	for _, m := range s.locked {
		if m.block != nil && exposed[m] == nil {
			exposed[m] = m.block
			m.block.quarantine(ended)
		}
	}
	s.unlockMemory()
	for m, b := range exposed {
		for !m.leave(b, c) {
			select {
			case <-ended:
				return
			case <-ctx.Done():
				return
			case <-time.After(moveRetry):
			}
		}
	}
}

// leave moves the memory and its contents out of a block that the peers of a failed communicator know,
// and reports whether it is out. It cannot move while a command uses it, if the device is full, or if
// it is the symmetric memory of another communicator.
func (m *memory) leave(old *block, failed *comm) bool {
	if c := m.symmetric.comm; c != nil && c != failed || !m.inUse.TryLock() {
		return false
	}
	defer m.inUse.Unlock()
	if m.block != old {
		return true
	}
	b, err := old.arena.newBlock(m.size)
	if err != nil {
		return false
	}
	copy(b.bytes, old.bytes)
	m.block, m.bytes = b, b.bytes
	old.release()
	return true
}
