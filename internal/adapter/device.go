package adapter

import (
	"context"
	"errors"
	"os"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/cmdqueue"
)

type wholeDevice struct {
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

// through calls the optional interface I, which belongs to a feature.
func through[I, R any](d *wholeDevice, f driver.Feature, call func(I) (R, error)) (result R, err error) {
	defer contain(&err)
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

func (d *wholeDevice) Info() driver.Info { return d.info }
func (d *wholeDevice) PID() int          { return os.Getpid() }
func (d *wholeDevice) Poll()             {}
func (d *wholeDevice) Watch()            {}
func (d *wholeDevice) Unwatch()          {}
func (d *wholeDevice) Stderr() []string  { return nil }

func (d *wholeDevice) Health(ctx context.Context) (_ driver.Health, err error) {
	defer contain(&err)
	health, err := d.inner.Health(ctx)
	health.Objects += d.graphs.count()
	return health, err
}

func (d *wholeDevice) Alloc(ctx context.Context, size int64) (_ driver.Handle, err error) {
	defer contain(&err)
	return d.inner.Alloc(ctx, size)
}

func (d *wholeDevice) Pin(ctx context.Context, host driver.HostMemory) (_ driver.Handle, err error) {
	defer contain(&err)
	return d.inner.Pin(ctx, host)
}

func (d *wholeDevice) NewStream(ctx context.Context, o driver.StreamOptions, p driver.Progress) (_ driver.Handle, err error) {
	defer contain(&err)
	return d.inner.NewStream(ctx, o, p)
}

func (d *wholeDevice) Submit(stream driver.Handle, commands []driver.Command) {
	defer d.loseOnPanic()
	for part := range cmdqueue.SplitAtReplays(commands) {
		if c := &part[0]; c.Kind == driver.Replay && emulated(c.Graph) {
			part = d.graphs.commands(c.Graph)
		}
		d.inner.Submit(stream, part)
	}
}

func (d *wholeDevice) Notify(n driver.Notice) {
	defer d.loseOnPanic()
	d.inner.Notify(n)
}

func (d *wholeDevice) loseOnPanic() {
	if r := recover(); r != nil {
		d.lost(PanicError(r))
	}
}

func (d *wholeDevice) Release(ctx context.Context, h driver.Handle) (err error) {
	defer contain(&err)
	if emulated(h) {
		d.graphs.remove(h)
		return nil
	}
	return d.inner.Release(ctx, h)
}

func (d *wholeDevice) Close() (err error) {
	defer contain(&err)
	return d.inner.Close()
}

func (d *wholeDevice) NewGraph(ctx context.Context, commands []driver.Command) (_ driver.Handle, err error) {
	defer contain(&err)
	if grapher, ok := d.inner.(driver.Grapher); ok {
		if h, err := grapher.NewGraph(ctx, commands); !errors.Is(err, driver.ErrSkip) {
			return h, err
		}
	}
	return d.graphs.add(commands), nil
}

// Plan answers Unsupported for a request that the driver declines, since ErrSkip itself does not cross a process.
func (d *wholeDevice) Plan(ctx context.Context, op driver.Operation) (driver.Handle, error) {
	if err := Lacks(&d.info, driver.FeaturePlans); err != nil {
		return 0, err
	}
	h, err := through(d, driver.FeaturePlans, func(p driver.Planner) (driver.Handle, error) { return p.Plan(ctx, op) })
	if errors.Is(err, driver.ErrSkip) {
		return 0, status.Errorf(status.Unsupported, "the driver declines to plan this %s", op.Name)
	}
	return h, err
}

func (d *wholeDevice) Control(ctx context.Context, request string) (_ string, err error) {
	defer contain(&err)
	if controller, ok := d.inner.(driver.Controller); ok {
		return controller.Control(ctx, request)
	}
	return "", status.Errorf(status.Unsupported, "the driver takes no requests")
}

func (d *wholeDevice) Load(ctx context.Context, sources []driver.Source) (driver.Handle, error) {
	return through(d, driver.FeatureKernels, func(l driver.Loader) (driver.Handle, error) { return l.Load(ctx, sources) })
}

func (d *wholeDevice) Kernel(ctx context.Context, module driver.Handle, name string) (driver.Kernel, error) {
	return through(d, driver.FeatureKernels, func(l driver.Loader) (driver.Kernel, error) { return l.Kernel(ctx, module, name) })
}

func (d *wholeDevice) NewCommID(ctx context.Context) ([]byte, error) {
	return through(d, driver.FeatureCollectives, func(c driver.Communicator) ([]byte, error) { return c.NewCommID(ctx) })
}

func (d *wholeDevice) Join(ctx context.Context, id []byte, rank, size int) (driver.Handle, error) {
	return through(d, driver.FeatureCollectives, func(c driver.Communicator) (driver.Handle, error) {
		return c.Join(ctx, id, rank, size)
	})
}

func (d *wholeDevice) Abort(ctx context.Context, comm driver.Handle) error {
	_, err := through(d, driver.FeatureCollectives, func(c driver.Communicator) (any, error) { return nil, c.Abort(ctx, comm) })
	return err
}

func (d *wholeDevice) Waiting(ctx context.Context, comm driver.Handle) (driver.Waiting, error) {
	return through(d, driver.FeatureCollectives, func(c driver.Communicator) (driver.Waiting, error) { return c.Waiting(ctx, comm) })
}

func (d *wholeDevice) AllocSymmetric(ctx context.Context, comm driver.Handle, size int64) (driver.Handle, error) {
	return through(d, driver.FeatureSymmetric, func(a driver.SymmetricAllocator) (driver.Handle, error) {
		return a.AllocSymmetric(ctx, comm, size)
	})
}

func (d *wholeDevice) FreeSymmetric(ctx context.Context, memory driver.Handle) error {
	_, err := through(d, driver.FeatureSymmetric, func(a driver.SymmetricAllocator) (any, error) {
		return nil, a.FreeSymmetric(ctx, memory)
	})
	return err
}
