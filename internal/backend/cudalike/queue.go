package cudalike

import (
	"math"
	"unsafe"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/backend/engine"
	"github.com/accelkit/accelkit/internal/native"
)

// queue is one of the vendor's streams. It implements engine.Queue.
type queue struct {
	context *context
	handle  uintptr
	args    arguments
}

func (c *context) NewQueue(priority int) (engine.Queue, error) {
	var least, greatest int32
	if err := c.Try(c.PriorityRange, uintptr(unsafe.Pointer(&least)), uintptr(unsafe.Pointer(&greatest))); err != nil {
		return nil, err
	}
	// To every vendor a lower number is more urgent.
	vendorPriority := -min(max(priority, -int(max(least, greatest))), -int(min(least, greatest)))
	q := &queue{context: c}
	if err := c.Try(c.StreamCreate, uintptr(unsafe.Pointer(&q.handle)), c.Flags.Stream, uintptr(vendorPriority)); err != nil {
		return nil, err
	}
	return q, nil
}

func (q *queue) Handle() uintptr { return q.handle }

func (q *queue) Close() error {
	q.args.release()
	return q.context.Do(q.context.StreamDestroy, q.handle)
}

// Flush does nothing: these runtimes do not buffer commands.
func (q *queue) Flush() error { return nil }

func (q *queue) CopyToDevice(dst engine.Region, src []byte) error {
	return q.context.Do(q.context.CopyToDevice, dst.Address(), native.AddressOf(src), uintptr(dst.Size), q.handle)
}

func (q *queue) CopyToHost(dst []byte, src engine.Region) error {
	return q.context.Do(q.context.CopyToHost, native.AddressOf(dst), src.Address(), uintptr(src.Size), q.handle)
}

func (q *queue) CopyOnDevice(dst, src engine.Region) error {
	return q.context.Do(q.context.CopyOnDevice, dst.Address(), src.Address(), uintptr(dst.Size), q.handle)
}

func (q *queue) Fill(dst engine.Region, value driver.Scalar) error {
	c, address, size := q.context, dst.Address(), uintptr(dst.Size)
	low, high := uintptr(value.Bits&math.MaxUint32), uintptr(value.Bits>>32)
	switch width := value.Type.Size(); {
	case width == 1:
		return c.Do(c.Set8, address, low, size, q.handle)
	case width == 2:
		return c.Do(c.Set16, address, low, size/2, q.handle)
	case width == 4, low == high:
		return c.Do(c.Set32, address, low, size/4, q.handle)
	}
	// No vendor fills with 8 bytes. Set one element in two halves, then double
	// what is set, which needs no kernel and so works without a compiler.
	err := c.Do(c.Set32, address, low, 1, q.handle)
	if err == nil {
		err = c.Do(c.Set32, address+4, high, 1, q.handle)
	}
	for done := uintptr(8); done < size && err == nil; done *= 2 {
		err = c.Do(c.CopyOnDevice, address+done, address, min(done, size-done), q.handle)
	}
	return err
}
