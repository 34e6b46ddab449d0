package engine

import (
	"context"
	"fmt"
	"math"
	"sync"
	"unsafe"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// memory is a block on the device or on the host.
type memory struct {
	dev *device
	// address is where the device finds it. It is 0 for host memory that the
	// vendor would not pin, which only the engine's own threads touch.
	address uintptr
	// host is nil for device memory.
	host []byte
	// Symmetric memory has a communicator, and a number in the heap.
	owner  *comm
	serial uint64
}

// Alloc implements driver.Device.
func (d *device) Alloc(ctx context.Context, size int64) (driver.Handle, error) {
	return d.create(ctx, func() (object, error) {
		address, err := d.alloc(size)
		return &memory{dev: d, address: address}, err
	})
}

func (d *device) alloc(size int64) (address uintptr, err error) {
	if err := d.calls.Try(d.calls.Alloc, uintptr(unsafe.Pointer(&address)), uintptr(size)); err != nil {
		return 0, fmt.Errorf("%d bytes: %w", size, err)
	}
	return address, nil
}

// Pin implements driver.Device.
func (d *device) Pin(ctx context.Context, host driver.HostMemory) (driver.Handle, error) {
	// The caller unmaps the memory if Pin fails, so Pin cannot leave the vendor at work on it.
	return d.create(context.WithoutCancel(ctx), func() (object, error) {
		m := &memory{dev: d, host: host.Bytes}
		if !d.info.Has(driver.FeatureHostAccess) {
			return m, nil
		}
		err := m.register()
		if isFatal(err) {
			return nil, err
		}
		if err != nil {
			d.log.Warn("host memory cannot be pinned; copies of it go through a buffer", "bytes", len(m.host), "error", err)
		}
		return m, nil
	})
}

func (m *memory) register() error {
	c := m.dev.calls
	if err := c.Do(c.HostRegister, pointerTo(m.host), uintptr(len(m.host)), c.Flags.HostRegister); err != nil {
		return err
	}
	err := c.Try(c.HostAddress, uintptr(unsafe.Pointer(&m.address)), pointerTo(m.host), 0)
	if err != nil {
		m.address = 0
		c.HostUnregister.Fast(pointerTo(m.host))
	}
	return err
}

func (m *memory) destroy() error {
	switch {
	case m.owner != nil:
		processHeap.abandon(m.block())
		return nil
	case m.address == 0:
		return nil
	case m.host != nil:
		return m.dev.giveBack(m.dev.calls.HostUnregister, pointerTo(m.host))
	}
	return m.dev.giveBack(m.dev.calls.Free, m.address)
}

// scratch is device memory for the engine's own use. It is freed only with the
// device, since a free waits for every stream.
type scratch struct {
	mu     sync.Mutex
	blocks []uintptr
	size   int // of the last
}

func (s *scratch) atLeast(d *device, size int) (uintptr, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if size > s.size {
		address, err := d.alloc(2 * int64(size))
		if err != nil {
			return 0, err
		}
		s.blocks, s.size = append(s.blocks, address), 2*size
	}
	return s.blocks[len(s.blocks)-1], nil
}

func (s *scratch) close(c *Calls) {
	for _, address := range s.blocks {
		c.Free.Fast(address)
	}
}

// pointerTo returns the address of memory that does not move: a mapping, or the heap.
func pointerTo(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// address returns where the device finds a span, which is 0 for one with no memory.
func (s *stream) address(span driver.Span) (uintptr, error) {
	if span.Memory == 0 {
		return 0, nil
	}
	base, err := s.issuer.addresses.get(span.Memory, func() (uintptr, error) {
		switch m := find[*memory](s.dev, span.Memory); {
		case m == nil:
			return 0, unknownHandle("memory", span.Memory)
		case m.address == 0:
			return 0, status.Errorf(status.Unsupported,
				"the device cannot address this host buffer, which the vendor did not pin: copy it to a device buffer")
		default:
			return m.address, nil
		}
	})
	return base + uintptr(span.Offset), err
}

func (m *memory) bytes(span driver.Span) []byte { return m.host[span.Offset:][:span.Size] }

func (s *stream) copy(dst, src driver.Span) error {
	to, from := find[*memory](s.dev, dst.Memory), find[*memory](s.dev, src.Memory)
	switch {
	case to == nil:
		return unknownHandle("memory", dst.Memory)
	case from == nil:
		return unknownHandle("memory", src.Memory)
	}
	c, size := s.dev.calls, uintptr(dst.Size)
	target, origin := to.address+uintptr(dst.Offset), from.address+uintptr(src.Offset)
	switch {
	case to.host == nil && from.host == nil:
		return c.Do(c.CopyOnDevice, target, origin, size, s.native)
	case to.host == nil && from.address != 0:
		return c.Do(c.CopyToDevice, target, pointerTo(from.bytes(src)), size, s.native)
	case from.host == nil && to.address != 0:
		return c.Do(c.CopyToHost, pointerTo(to.bytes(dst)), origin, size, s.native)
	}

	// The rest are done by this thread, so it must first catch up with the stream.
	if err := s.settle(); err != nil {
		return err
	}
	switch {
	case to.host == nil:
		return s.bounceIn(target, from.bytes(src))
	case from.host == nil:
		return s.bounceOut(to.bytes(dst), origin)
	}
	copy(to.bytes(dst), from.bytes(src))
	return nil
}

func (s *stream) fill(dst driver.Span, value driver.Scalar) error {
	address, err := s.address(dst)
	if err != nil || dst.Size == 0 {
		return err
	}
	c, size := s.dev.calls, uintptr(dst.Size)
	low, high := uintptr(value.Bits&math.MaxUint32), uintptr(value.Bits>>32)
	switch width := value.Type.Size(); {
	case width == 1:
		return c.Do(c.Set8, address, low, size, s.native)
	case width == 2:
		return c.Do(c.Set16, address, low, size/2, s.native)
	case width == 4, low == high:
		return c.Do(c.Set32, address, low, size/4, s.native)
	}
	// No vendor fills with 8 bytes. Set one element, then double what is set,
	// which needs no kernel and so works without a compiler.
	err = s.dev.store(s.native, address, value.Bits)
	for done := uintptr(8); done < size && err == nil; done *= 2 {
		err = c.Do(c.CopyOnDevice, address+done, address, min(done, size-done), s.native)
	}
	return err
}

// store queues the writing of one uint64, in two halves.
func (d *device) store(stream, address uintptr, value uint64) error {
	c := d.calls
	if err := c.Do(c.Set32, address, uintptr(value&math.MaxUint32), 1, stream); err != nil {
		return err
	}
	return c.Do(c.Set32, address+4, uintptr(value>>32), 1, stream)
}
