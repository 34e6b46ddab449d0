package sim

import (
	"context"
	"encoding/binary"

	"github.com/accelkit/accelkit/accel/driver"
)

// chunkBytes is how much is copied or filled between checks of whether the device is closing.
const chunkBytes = 16 << 20

// memory is an allocation, or pinned host memory.
type memory struct {
	bytes  []byte
	arena  *arena // nil for host memory
	offset int64  // in the arena

	symmetric symmetricSlot
}

func (m *memory) release() {
	if m.arena != nil {
		m.arena.free(m.offset, int64(len(m.bytes)))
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
		offset, err := d.arena.alloc(size)
		if err != nil {
			return nil, err
		}
		if d.config.strict {
			d.tracker.AddMemory(h, size, false)
		}
		return &memory{bytes: d.arena.bytes[offset:][:size:size], arena: d.arena, offset: offset}, nil
	})
}

func (d *device) Pin(_ context.Context, host driver.HostMemory) (driver.Handle, error) {
	return d.add(func(h driver.Handle) (object, error) {
		if d.config.strict {
			d.tracker.AddMemory(h, int64(len(host.Bytes)), true)
		}
		return &memory{bytes: host.Bytes}, nil
	})
}

// region is a span whose handle has been resolved and whose bounds have been checked.
type region struct {
	*memory // nil for an empty span
	offset  int64
	data    []byte
}

func (d *device) resolve(s driver.Span) (region, error) {
	if s.Size == 0 {
		return region{}, nil
	}
	m, err := find[*memory](d, s.Memory)
	if err != nil {
		return region{}, err
	}
	if s.Offset < 0 || s.Size < 0 || s.Size > int64(len(m.bytes))-s.Offset {
		return region{}, statuses.Errorf(invalidValue, "%d bytes at %d are outside an allocation of %d", s.Size, s.Offset, len(m.bytes))
	}
	return region{memory: m, offset: s.Offset, data: m.bytes[s.Offset:][:s.Size:s.Size]}, nil
}

func (s *stream) copy(ctx context.Context, c *driver.Command) error {
	dst, err := s.device.resolve(c.Dst)
	if err != nil {
		return err
	}
	src, err := s.device.resolve(c.Src)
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
	dst, err := s.device.resolve(c.Dst)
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
