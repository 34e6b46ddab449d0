package engine

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/accelkit/accelkit/accel/driver"
)

// memory is the object behind a handle from Alloc, Pin or AllocSymmetric.
type memory struct {
	*Memory
	dev *device
	// unpinned is set for host memory that the vendor would not pin, which only the engine's own threads touch.
	unpinned bool
	// Symmetric memory has a communicator, and a serial number in the heap.
	owner  *comm
	serial uint64
	// registered is set for other memory once the symmetric library has been told of it.
	registered atomic.Bool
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
	m.unregister()
	switch {
	case m.owner != nil:
		processHeap.deferFree(m.block())
		return nil
	case m.unpinned:
		return nil
	case m.Host != nil:
		return d.context.Unpin(m.Memory)
	}
	return d.context.Free(m.Memory)
}

func (m *memory) needsDrain() bool { return m.owner == nil && !m.unpinned }
