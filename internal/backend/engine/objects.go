package engine

import (
	"cmp"
	"context"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// object is what a handle names: memory, a stream, a module or a communicator.
type object interface {
	// destroy is called once, on a thread that is bound to the context.
	destroy() error
}

// create makes an object, on a thread that is bound to the context, and gives it a handle.
// If ctx ends first, the object is released as soon as it has been made.
func (d *device) create(ctx context.Context, build func() (object, error)) (driver.Handle, error) {
	return callInContext(ctx, d, func() (driver.Handle, error) {
		if err := d.failure.Load(); err != nil {
			return 0, err
		}
		o, err := build()
		if err != nil {
			return 0, err
		}
		return d.objects.Add(o), nil
	}, func(h driver.Handle) { _ = d.Release(context.Background(), h) })
}

// find returns the object behind a handle, or nil if there is none of that type.
func find[T object](d *device, h driver.Handle) T {
	o, _ := d.objects.Get(h).(T)
	return o
}

func unknownHandle(kind string, h driver.Handle) error {
	return status.Errorf(status.InvalidUsage, "handle %d is not %s of this device", h, kind)
}

// Release implements driver.Device.
func (d *device) Release(ctx context.Context, h driver.Handle) error {
	_, err := callInContext(ctx, d, func() (any, error) {
		o := d.objects.Remove(h)
		if o == nil {
			return nil, unknownHandle("an object", h)
		}
		return nil, o.destroy()
	}, nil)
	return err
}

// freeWhenIdle calls free, which frees, unpins or unloads, once the device has finished
// its work. It does so even after a fault, in case the vendor still accepts the call.
//
// Vendors wait for the device before they do any of these, but may keep other threads from
// queueing meanwhile, perhaps the very work that would let a stream go on. Drain does not.
func (d *device) freeWhenIdle(free func() error) (err error) {
	drained := d.context.Drain()
	d.inflight.whenIdle(func() { err = free() })
	return cmp.Or(drained, err)
}
