package adapter

import (
	"context"
	"errors"
	"os"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/cmdqueue"
)

// adaptedDevice is an open device of an adaptedDriver.
type adaptedDevice struct {
	inner  driver.Device
	info   driver.Info
	lost   func(error)
	graphs graphs
}

// Lacks returns the error for a feature that a device does not have, or nil if it has it.
func Lacks(info *driver.Info, f driver.Feature) error {
	if info.Has(f) {
		return nil
	}
	if why := info.Missing[f]; why != "" {
		return status.Errorf(status.Unsupported, "the device lacks the feature %s: %s", f, why)
	}
	return status.Errorf(status.Unsupported, "the device lacks the feature %s", f)
}

// callOptional calls the optional interface I, which belongs to a feature.
func callOptional[I, R any](d *adaptedDevice, f driver.Feature, call func(I) (R, error)) (result R, err error) {
	defer recoverAsError(&err)
	// A driver may have the interface and lack the feature, as one that loads
	// binaries without a compiler does. It then gives its own reason.
	if inner, ok := d.inner.(I); ok {
		return call(inner)
	}
	if err := Lacks(&d.info, f); err != nil {
		return result, err
	}
	return result, status.Errorf(status.Internal, "the driver declares the feature %s but does not implement it", f)
}

func (d *adaptedDevice) Info() driver.Info { return d.info }
func (d *adaptedDevice) PID() int          { return os.Getpid() }
func (d *adaptedDevice) Poll()             {}
func (d *adaptedDevice) Watch()            {}
func (d *adaptedDevice) Unwatch()          {}
func (d *adaptedDevice) Stderr() []string  { return nil }

func (d *adaptedDevice) Health(ctx context.Context) (_ driver.Health, err error) {
	defer recoverAsError(&err)
	health, err := d.inner.Health(ctx)
	health.Objects += d.graphs.count()
	return health, err
}

func (d *adaptedDevice) Alloc(ctx context.Context, size int64) (_ driver.Handle, err error) {
	defer recoverAsError(&err)
	return d.inner.Alloc(ctx, size)
}

func (d *adaptedDevice) Pin(ctx context.Context, host driver.HostMemory) (_ driver.Handle, err error) {
	defer recoverAsError(&err)
	return d.inner.Pin(ctx, host)
}

func (d *adaptedDevice) NewStream(ctx context.Context, o driver.StreamOptions, p driver.Progress) (_ driver.Handle, err error) {
	defer recoverAsError(&err)
	return d.inner.NewStream(ctx, o, p)
}

func (d *adaptedDevice) Submit(stream driver.Handle, commands []driver.Command) {
	defer d.loseOnPanic()
	for part := range cmdqueue.SplitAtReplays(commands) {
		if c := &part[0]; c.Kind == driver.Replay && emulated(c.Graph) {
			part = d.graphs.commands(c.Graph)
		}
		d.inner.Submit(stream, part)
	}
}

func (d *adaptedDevice) Notify(n driver.Notice) {
	defer d.loseOnPanic()
	d.inner.Notify(n)
}

func (d *adaptedDevice) loseOnPanic() {
	if r := recover(); r != nil {
		d.lost(PanicError(r))
	}
}

func (d *adaptedDevice) Release(ctx context.Context, h driver.Handle) (err error) {
	defer recoverAsError(&err)
	if emulated(h) {
		d.graphs.remove(h)
		return nil
	}
	return d.inner.Release(ctx, h)
}

func (d *adaptedDevice) Close() (err error) {
	defer recoverAsError(&err)
	return d.inner.Close()
}

func (d *adaptedDevice) NewGraph(ctx context.Context, commands []driver.Command) (_ driver.Handle, err error) {
	defer recoverAsError(&err)
	if grapher, ok := d.inner.(driver.Grapher); ok {
		if h, err := grapher.NewGraph(ctx, commands); !errors.Is(err, driver.ErrSkip) {
			return h, err
		}
	}
	return d.graphs.add(commands), nil
}

// Plan answers Unsupported for a request that the driver declines, since ErrSkip itself does not cross a process.
func (d *adaptedDevice) Plan(ctx context.Context, op driver.Operation) (driver.Handle, error) {
	if err := Lacks(&d.info, driver.FeaturePlans); err != nil {
		return 0, err
	}
	h, err := callOptional(d, driver.FeaturePlans, func(p driver.Planner) (driver.Handle, error) { return p.Plan(ctx, op) })
	if errors.Is(err, driver.ErrSkip) {
		return 0, status.Errorf(status.Unsupported, "the driver declines to plan this %s", op.Name)
	}
	return h, err
}

func (d *adaptedDevice) Control(ctx context.Context, request string) (_ string, err error) {
	defer recoverAsError(&err)
	if controller, ok := d.inner.(driver.Controller); ok {
		return controller.Control(ctx, request)
	}
	return "", status.Errorf(status.Unsupported, "the driver takes no requests")
}

func (d *adaptedDevice) Load(ctx context.Context, sources []driver.Source) (driver.Handle, error) {
	return callOptional(d, driver.FeatureKernels, func(l driver.Loader) (driver.Handle, error) { return l.Load(ctx, sources) })
}

func (d *adaptedDevice) Kernel(ctx context.Context, module driver.Handle, name string) (driver.Kernel, error) {
	return callOptional(d, driver.FeatureKernels, func(l driver.Loader) (driver.Kernel, error) { return l.Kernel(ctx, module, name) })
}

func (d *adaptedDevice) NewCommID(ctx context.Context) ([]byte, error) {
	return callOptional(d, driver.FeatureCollectives, func(c driver.Communicator) ([]byte, error) { return c.NewCommID(ctx) })
}

func (d *adaptedDevice) Join(ctx context.Context, id []byte, rank, size int) (driver.Handle, error) {
	return callOptional(d, driver.FeatureCollectives, func(c driver.Communicator) (driver.Handle, error) {
		return c.Join(ctx, id, rank, size)
	})
}

func (d *adaptedDevice) Abort(ctx context.Context, comm driver.Handle) error {
	_, err := callOptional(d, driver.FeatureCollectives, func(c driver.Communicator) (any, error) { return nil, c.Abort(ctx, comm) })
	return err
}

func (d *adaptedDevice) Waiting(ctx context.Context, comm driver.Handle) (driver.Waiting, error) {
	return callOptional(d, driver.FeatureCollectives, func(c driver.Communicator) (driver.Waiting, error) { return c.Waiting(ctx, comm) })
}

func (d *adaptedDevice) AllocSymmetric(ctx context.Context, comm driver.Handle, size int64) (driver.Handle, error) {
	return callOptional(d, driver.FeatureSymmetric, func(a driver.SymmetricAllocator) (driver.Handle, error) {
		return a.AllocSymmetric(ctx, comm, size)
	})
}

func (d *adaptedDevice) FreeSymmetric(ctx context.Context, memory driver.Handle) error {
	_, err := callOptional(d, driver.FeatureSymmetric, func(a driver.SymmetricAllocator) (any, error) {
		return nil, a.FreeSymmetric(ctx, memory)
	})
	return err
}
