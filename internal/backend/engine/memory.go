package engine

import (
	"context"
	"fmt"
	"sync"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// memory is the object behind a handle from Alloc, Pin or AllocSymmetric.
type memory struct {
	*Memory
	dev *device
	// unpinned is set for host memory that the vendor would not pin, which only the engine's own threads touch.
	unpinned bool
	// Symmetric memory has a communicator, and a number in the heap.
	owner  *comm
	serial uint64
}

// Alloc implements driver.Device.
func (d *device) Alloc(ctx context.Context, size int64) (driver.Handle, error) {
	return d.create(ctx, func() (object, error) {
		m, err := d.alloc(size)
		return &memory{Memory: m, dev: d}, err
	})
}

func (d *device) alloc(size int64) (*Memory, error) {
	m, err := d.context.Alloc(size)
	if err != nil {
		return nil, fmt.Errorf("%d bytes: %w", size, err)
	}
	return m, nil
}

// Pin implements driver.Device.
func (d *device) Pin(ctx context.Context, host driver.HostMemory) (driver.Handle, error) {
	// The caller unmaps the memory if Pin fails, so Pin cannot leave the vendor at work on it.
	return d.create(context.WithoutCancel(ctx), func() (object, error) {
		m, err := d.context.Pin(host.Bytes)
		switch {
		case isFatal(err):
			return nil, err
		case err != nil:
			d.log.Warn("host memory cannot be pinned; copies of it go through a buffer", "bytes", len(host.Bytes), "error", err)
		case m != nil:
			return &memory{Memory: m, dev: d}, nil
		}
		return &memory{Memory: &Memory{Size: int64(len(host.Bytes)), Host: host.Bytes}, dev: d, unpinned: true}, nil
	})
}

func (m *memory) destroy() error {
	d := m.dev
	switch {
	case m.owner != nil:
		processHeap.abandon(m.block())
		return nil
	case m.unpinned:
		return nil
	case m.Host != nil:
		return d.giveBack(func() error { return d.context.Unpin(m.Memory) })
	}
	return d.giveBack(func() error { return d.context.Free(m.Memory) })
}

// scratch is device memory for the engine's own use. It is freed only with the
// device, since a free waits for every stream.
type scratch struct {
	mu     sync.Mutex
	blocks []*Memory // the largest last
}

func (s *scratch) atLeast(d *device, size int64) (Region, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.blocks) == 0 || size > s.blocks[len(s.blocks)-1].Size {
		m, err := d.alloc(2 * size)
		if err != nil {
			return Region{}, err
		}
		s.blocks = append(s.blocks, m)
	}
	return Region{Memory: s.blocks[len(s.blocks)-1], Size: size}, nil
}

func (s *scratch) close(c Context) {
	for _, m := range s.blocks {
		_ = c.Free(m)
	}
}

func (s *stream) memory(h driver.Handle) (*memory, error) {
	return s.issuer.memories.get(h, func() (*memory, error) {
		if m := find[*memory](s.dev, h); m != nil {
			return m, nil
		}
		return nil, unknownHandle("memory", h)
	})
}

// region returns a span that the device is to use itself.
func (s *stream) region(span driver.Span) (Region, error) {
	if span.Memory == 0 {
		return Region{}, nil
	}
	m, err := s.memory(span.Memory)
	if err != nil {
		return Region{}, err
	}
	if m.Handle == 0 {
		return Region{}, status.Errorf(status.Unsupported,
			"the device cannot address this host buffer, which the vendor did not pin: copy it to a device buffer")
	}
	return m.region(span), nil
}

func (m *memory) region(span driver.Span) Region { return Region{m.Memory, span.Offset, span.Size} }

// address is region for the vendor's other libraries.
func (s *stream) address(span driver.Span) (uintptr, error) {
	r, err := s.region(span)
	return r.Address(), err
}
