package engine

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/handle"
)

// object is what a handle names.
type object interface {
	// destroy is called once, on a thread that has the context.
	destroy() error
}

// device is an open device.
type device struct {
	*libraries
	info    driver.Info
	ordinal int
	context Context
	log     hclog.Logger
	lost    func(error)

	// builder is the compiler library, or the context if the runtime compiles.
	builder optional[Compiler]

	// service is a queue for the engine's own short commands, of which one thread at a time has the use.
	service   Queue
	serviceMu sync.Mutex
	records   recordPool
	bounces   Pool[*Memory]
	traffic   traffic

	barrierRoom, gatherRoom scratch
	gathering               sync.Mutex // guards what is in gatherRoom

	failure  atomic.Pointer[status.Error] // fatal
	failOnce sync.Once
	life     context.Context // ends when Close begins
	endLife  context.CancelFunc
	threads  sync.WaitGroup // all that have the context

	closeMu sync.RWMutex // keeps threads from growing once closed is set
	closed  bool

	objects handle.Table[object]
	// kernels are not objects, since they are released with their module.
	kernels handle.Table[*kernel]
}

var errClosed = status.Errorf(status.InvalidUsage, "the device is closed")

// openDevice runs on a locked thread.
func openDevice(libs *libraries, ordinal int, log hclog.Logger, lost func(error)) (*device, error) {
	info, err := libs.describe(ordinal)
	if err != nil {
		return nil, err
	}
	d := &device{
		libraries: libs, info: info, ordinal: ordinal, log: log, lost: lost,
		builder: optional[Compiler]{libs.compiler.lib, libs.compiler.absent},
	}
	d.life, d.endLife = context.WithCancel(context.Background())
	d.records.dev, d.traffic.changed.L = d, &d.traffic.mu
	if d.context, err = libs.runtime.Open(ordinal, &d.info); err != nil {
		return nil, err
	}
	if compiler, ok := d.context.(Compiler); ok {
		d.builder = optional[Compiler]{lib: compiler}
	}
	defer d.context.Unbind()
	if err = d.context.Bind(); err == nil {
		d.service, err = d.context.NewQueue(0)
	}
	if err == nil {
		err = d.context.StartClock(d.service)
	}
	if err != nil {
		d.dismantle()
		return nil, err
	}
	return d, nil
}

// runOnService queues a command outside the program's streams, and waits for it.
func (d *device) runOnService(issue func(Queue) error) error {
	d.serviceMu.Lock()
	defer d.serviceMu.Unlock()
	if err := issue(d.service); err != nil {
		return err
	}
	return finish(d.service)
}

// spawn runs work on a thread of its own that has the context. Close waits for it.
// It must be called from such a thread, which keeps Close from having passed.
func (d *device) spawn(work func()) {
	d.threads.Go(func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer d.context.Unbind()
		if err := d.context.Bind(); err != nil {
			d.fail(nil, err)
		}
		work()
	})
}

// inContext runs work with the context, on the calling goroutine's thread.
func (d *device) inContext(work func() error) error {
	d.closeMu.RLock()
	if d.closed {
		d.closeMu.RUnlock()
		return errClosed
	}
	d.threads.Add(1)
	d.closeMu.RUnlock()
	defer d.threads.Done()

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer d.context.Unbind()
	err := d.context.Bind()
	if err == nil {
		err = work()
	}
	if isFatal(err) {
		d.fail(nil, err)
		return d.failure.Load()
	}
	return err
}

// call runs work with the context, and waits for it only as long as ctx lasts.
func call[R any](ctx context.Context, d *device, work func() (R, error), discard func(R)) (R, error) {
	return OnThread(ctx, func() (result R, err error) {
		err = d.inContext(func() (err error) {
			result, err = work()
			return err
		})
		return result, err
	}, discard)
}

// perform is call for work with no result.
func (d *device) perform(ctx context.Context, work func() error) error {
	_, err := call(ctx, d, func() (struct{}, error) { return struct{}{}, work() }, nil)
	return err
}

// create makes an object and gives it a handle.
func (d *device) create(ctx context.Context, build func() (object, error)) (driver.Handle, error) {
	return call(ctx, d, func() (driver.Handle, error) {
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

// Info implements driver.Device.
func (d *device) Info() driver.Info { return d.info }

// Health implements driver.Device.
func (d *device) Health(ctx context.Context) (driver.Health, error) {
	return call(ctx, d, func() (health driver.Health, err error) {
		if err := d.failure.Load(); err != nil {
			return health, err
		}
		health.Objects = d.objects.Len()
		health.FreeBytes, health.TotalBytes, err = d.context.MemoryInfo()
		return health, err
	}, nil)
}

// Release implements driver.Device.
func (d *device) Release(ctx context.Context, h driver.Handle) error {
	return d.perform(ctx, func() error {
		o := d.objects.Remove(h)
		if o == nil {
			return unknownHandle("an object", h)
		}
		return o.destroy()
	})
}

// giveBack frees, unpins or unloads. It does so even after a fault, if the vendor will take it.
//
// Vendors wait for the device before they do any of these, but may keep other threads from
// queueing meanwhile, perhaps the very work that would let a stream go on. Drain does not.
func (d *device) giveBack(free func() error) (err error) {
	drained := d.context.Drain()
	d.traffic.whenIdle(func() { err = free() })
	return cmp.Or(drained, err)
}

// Close implements driver.Device.
func (d *device) Close() error {
	d.closeMu.Lock()
	was := d.closed
	d.closed = true
	d.closeMu.Unlock()
	if was {
		return nil
	}
	d.endLife()
	d.traffic.stop()
	d.threads.Wait()

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer d.context.Unbind()
	_ = d.context.Bind() // without the context the calls below fail, harmlessly
	d.dismantle()
	return nil
}

// dismantle gives everything back. It ignores failures, since after a fault all calls fail.
func (d *device) dismantle() {
	_ = d.context.Drain()
	for _, o := range handle.All[object](&d.objects) {
		_ = o.destroy()
	}
	d.objects.RemoveAll()
	d.records.close()
	for _, b := range d.bounces.Made() {
		_ = d.context.FreeHost(b)
	}
	d.barrierRoom.close(d.context)
	d.gatherRoom.close(d.context)
	if d.service != nil {
		_ = d.service.Close()
	}
	// The symmetric heap lives in the context, and lasts as long as the process.
	d.context.Close(processHeap.livesIn(d.context.Handle()))
}

func isFatal(err error) bool { return err != nil && status.From(err).Fatal }

// fail sets the error that all calls give from now on. The vendor's status only
// says that something faulted; if a Go kernel left a record, the failure is
// reported as that launch's. Otherwise it goes to noticed, the stream that met
// it, which may be nil.
func (d *device) fail(noticed *stream, cause error) {
	d.failOnce.Do(func() {
		err, seq := status.From(cause), uint64(0)
		streams := handle.All[*stream](&d.objects)
		for _, s := range streams {
			if at, fault := s.fault(); fault != nil {
				err, seq, noticed = withNativeStatus(fault, err), at, s
				break
			}
		}
		err.Fatal = true
		d.failure.Store(err)
		if noticed == nil && len(streams) > 0 {
			noticed = streams[0] // so that the error lists the commands that may be at fault
		}
		if noticed == nil || !noticed.reportFailure(seq, err) {
			d.lost(err)
		}
		for _, s := range streams {
			s.stop()
		}
		d.traffic.stop()
		for _, c := range handle.All[*comm](&d.objects) {
			c.abort(err)
		}
	})
}

func withNativeStatus(fault error, vendor *status.Error) *status.Error {
	e := status.From(fault)
	e.Family, e.Number, e.Name = vendor.Family, vendor.Number, vendor.Name
	return e
}

// fatal marks an error after which there is no telling what the device has done.
func fatal(err error) error {
	if err == nil {
		return nil
	}
	e := status.From(err)
	e.Fatal = true
	return e
}
