package accel

import (
	"context"
	"time"

	"github.com/accelkit/accelkit/accel/status"
)

// control makes a call to the driver that no stream queues. It ends with ctx or
// with the device, is retried if transient, and fails the device if fatal.
func control[R any](ctx context.Context, d *Device, op opLabel, do func(context.Context) (R, error)) (result R, err error) {
	if err := d.Err(); err != nil {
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
		d.fail(d.attribute(err, nil, 0)) // a sticky fault of queued work, which this call only met
	case e.Fatal:
		d.fail(d.withDiagnostics(e, nil))
	case ctx.Err() != nil && (e.Code == status.Timeout || e.Code == status.Canceled):
		e = d.withDiagnostics(d.annotate(op, contextError(ctx)), nil)
	}
	if err := d.Err(); err != nil {
		return result, err
	}
	return result, e
}

// controlNoContext is control for a call that has no context, and so is bounded by the stall key.
func controlNoContext[R any](d *Device, op opLabel, do func(context.Context) (R, error)) (R, error) {
	ctx, cancel := d.stallContext()
	defer cancel()
	return control(ctx, d, op, do)
}

func (d *Device) stallContext() (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(context.Background(), d.driver.address.Stall, stalled(d.driver.address.Stall))
}

type stalled time.Duration

func (s stalled) Error() string {
	return "the device made no progress for " + time.Duration(s).String() + " (the address key stall sets this)"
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
