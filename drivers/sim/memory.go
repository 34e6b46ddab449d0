package sim

import (
	"context"
	"encoding/binary"
	"sync"

	"github.com/accelkit/accelkit/accel/driver"
)

// chunkBytes is how much is copied or filled between checks of whether the device is closing.
const chunkBytes = 16 << 20

// memory is an allocation, or pinned host memory.
type memory struct {
	size int64
	// inUse is read-locked by the commands that use the memory, and locked to move it, which changes
	// bytes and block. Nothing waits for the write lock, so a command may take the read lock twice.
	inUse sync.RWMutex
	bytes []byte
	block *block // nil for host memory

	symmetric symmetricSlot
}

func (m *memory) release() {
	if c := m.symmetric.comm; c != nil {
		m.block.quarantine(c.WritesEnded())
	}
	if m.block != nil {
		m.block.release()
	}
}

func (d *device) Alloc(_ context.Context, size int64) (driver.Handle, error) {
	if size < 1 {
		return 0, statuses.Errorf(invalidValue, "cannot allocate %d bytes", size)
	}
	if err := d.faults.onAlloc(); err != nil {
		return 0, err
	}
	return d.add(func(h driver.Handle) (object, error) {
		b, err := d.arena.newBlock(size)
		if err != nil {
			return nil, err
		}
		if d.config.strict {
			d.tracker.AddMemory(h, size, false)
		}
		return &memory{size: size, bytes: b.bytes, block: b}, nil
	})
}

func (d *device) Pin(_ context.Context, host driver.HostMemory) (driver.Handle, error) {
	return d.add(func(h driver.Handle) (object, error) {
		if d.config.strict {
			d.tracker.AddMemory(h, int64(len(host.Bytes)), true)
		}
		return &memory{size: int64(len(host.Bytes)), bytes: host.Bytes}, nil
	})
}

// region is a span whose handle has been resolved and whose bounds have been checked.
type region struct {
	*memory // nil for an empty span
	offset  int64
	data    []byte
}

// resolve returns the region of a span. Its memory does not move until the stream calls unlockMemory.
func (s *stream) resolve(span driver.Span) (region, error) {
	if span.Size == 0 {
		return region{}, nil
	}
	m, err := find[*memory](s.device, span.Memory)
	if err != nil {
		return region{}, err
	}
	if span.Offset < 0 || span.Size < 0 || span.Size > m.size-span.Offset {
		return region{}, statuses.Errorf(invalidValue, "%d bytes at %d are outside an allocation of %d", span.Size, span.Offset, m.size)
	}
	if n := len(s.locked); n == 0 || s.locked[n-1] != m {
		m.inUse.RLock()
		s.locked = append(s.locked, m)
	}
	return region{memory: m, offset: span.Offset, data: m.bytes[span.Offset:][:span.Size:span.Size]}, nil
}

func (s *stream) unlockMemory() {
	for _, m := range s.locked {
		m.inUse.RUnlock()
	}
	clear(s.locked)
	s.locked = s.locked[:0]
}

func (s *stream) copy(ctx context.Context, c *driver.Command) error {
	dst, err := s.resolve(c.Dst)
	if err != nil {
		return err
	}
	src, err := s.resolve(c.Src)
	if err != nil {
		return err
	}
	if len(dst.data) != len(src.data) {
		return statuses.Errorf(invalidValue, "a copy of %d bytes into %d", len(src.data), len(dst.data))
	}
	for to, from := dst.data, src.data; len(from) > 0 && ctx.Err() == nil; {
		n := copy(to, from[:min(len(from), chunkBytes)])
		to, from = to[n:], from[n:]
	}
	return nil
}

func (s *stream) fill(ctx context.Context, c *driver.Command) error {
	dst, err := s.resolve(c.Dst)
	if err != nil {
		return err
	}
	width := c.Value.Type.Size()
	if width == 0 || len(dst.data)%width != 0 {
		return statuses.Errorf(invalidValue, "a fill of %d bytes with %v", len(dst.data), c.Value.Type)
	}
	// Double the pattern up to a size that stays in the cache, then repeat that.
	const patternBytes = 16 << 10
	var value [8]byte
	binary.LittleEndian.PutUint64(value[:], c.Value.Bits)
	for done := copy(dst.data, value[:width]); done < len(dst.data) && (done%chunkBytes != 0 || ctx.Err() == nil); {
		done += copy(dst.data[done:], dst.data[:min(done, patternBytes)])
	}
	return nil
}
