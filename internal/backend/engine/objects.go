package engine

import (
	"context"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// object is what a handle names: memory, a stream, a module or a communicator.
type object interface {
	// destroy is called once, on a thread that is bound to the context. See also [drainedObject].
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
