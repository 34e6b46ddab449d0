package accel

import (
	"context"
	"time"

	"github.com/accelkit/accelkit/accel/status"
)

// control makes a control call: a call to the driver that does not go through a stream.
// The call is cancelled with ctx or when the device ends. A transient error is retried,
// and a fatal one fails the device.
func control[R any](ctx context.Context, d *Device, op opLabel, do func(context.Context) (R, error)) (result R, err error) {
	if err := d.errFor(op); err != nil {
		return result, err
	}
	bounded, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.ctx, cancel)()
	result, err = retry(bounded, d.driver.address.Retry, func() (R, error) { return do(bounded) })
	if err == nil {
		return result, nil
	}
	e := d.annotate(op, err)
	switch {
	case e.Code == status.KernelFault:
		d.fail(d.attribute(err, nil, 0)) // a sticky fault, which queued work caused and this call only noticed
	case e.Fatal:
		d.fail(d.withDiagnostics(e, nil))
	case ctx.Err() != nil && (e.Code == status.Timeout || e.Code == status.Canceled):
		e = d.withDiagnostics(d.annotate(op, contextError(ctx)), nil)
	}
	if err := d.errFor(op); err != nil {
		return result, err
	}
	return result, e
}

// errFor returns the device's error for an operation. One with no call site runs in the
// background, so the program does not get to read it.
func (d *Device) errFor(op opLabel) error {
	if op.site == nil {
		return d.peekErr()
	}
	return d.Err()
}

// controlNoContext is control for an operation that takes no context. The address key stall bounds it.
func controlNoContext[R any](d *Device, op opLabel, do func(context.Context) (R, error)) (R, error) {
	ctx, cancel := d.stallContext()
	defer cancel()
	return control(ctx, d, op, do)
}

const maxAttempts = 5

// retry makes a call again, after a pause, while it fails with a transient error.
func retry[R any](ctx context.Context, pause time.Duration, attempt func() (R, error)) (result R, err error) {
	for n := 1; ; n++ {
		if ctx.Err() != nil {
			return result, contextError(ctx)
		}
		result, err = attempt()
		if err == nil || n == maxAttempts || !status.From(err).Transient {
			return result, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}
