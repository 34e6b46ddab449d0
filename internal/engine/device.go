package engine

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/hashicorp/go-hclog"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/native"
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
	native  uintptr // the runtime's handle for the device
	context uintptr
	log     hclog.Logger
	lost    func(error)

	// service is a stream for the engine's own short errands.
	service uintptr
	events  eventPool
	clock   clock
	records recordPool
	bounces pool[[]byte]
	traffic traffic

	barrierRoom, gatherRoom scratch
	gathering               sync.Mutex // guards what is in gatherRoom

	failure  atomic.Pointer[status.Error] // fatal
	failOnce sync.Once
	life     context.Context // ends when Close begins
	endLife  context.CancelFunc
	threads  sync.WaitGroup // all that have the context

	mu      sync.RWMutex
	closed  bool
	last    driver.Handle
	objects map[driver.Handle]object
	kernels map[driver.Handle]*kernel
}

var errClosed = status.Errorf(status.InvalidUsage, "the device is closed")

// openDevice runs on a locked thread.
func openDevice(libs *libraries, ordinal int, log hclog.Logger, lost func(error)) (*device, error) {
	info, handle, err := libs.describe(ordinal)
	if err != nil {
		return nil, err
	}
	d := &device{
		libraries: libs, info: info, ordinal: ordinal, native: handle, log: log, lost: lost,
		context: uintptr(ordinal),
		objects: map[driver.Handle]object{},
		kernels: map[driver.Handle]*kernel{},
	}
	d.life, d.endLife = context.WithCancel(context.Background())
	c := d.calls
	d.events.calls, d.records.dev, d.traffic.changed.L = c, d, &d.traffic.mu
	if c.RetainContext.Found() {
		// The shared context and not a new one, since the collective library works in it.
		if err := c.Try(c.RetainContext, uintptr(unsafe.Pointer(&d.context)), d.native); err != nil {
			return nil, err
		}
	}
	defer d.unbind()
	if err = d.bind(); err == nil {
		d.service, err = d.newNativeStream(0)
	}
	if err == nil {
		err = d.clock.start(&d.events, d.service)
	}
	if err != nil {
		d.dismantle()
		return nil, err
	}
	return d, nil
}

// bind gives the calling thread, which is locked, the device's context.
func (d *device) bind() error { return d.calls.Do(d.calls.SetCurrent, d.context) }

// unbind takes it away again, since the thread goes back to running any goroutine.
func (d *device) unbind() {
	if d.calls.RetainContext.Found() {
		d.calls.SetCurrent.Fast(0)
	}
}

// spawn runs work on a thread of its own that has the context. Close waits for it.
// It must be called from such a thread, which keeps Close from having passed.
func (d *device) spawn(work func()) {
	d.threads.Go(func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer d.unbind()
		if err := d.bind(); err != nil {
			d.fail(nil, err)
		}
		work()
	})
}

// inContext runs work with the context, on the calling goroutine's thread.
func (d *device) inContext(work func() error) error {
	d.mu.RLock()
	if d.closed {
		d.mu.RUnlock()
		return errClosed
	}
	d.threads.Add(1)
	d.mu.RUnlock()
	defer d.threads.Done()

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer d.unbind()
	err := d.bind()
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
	return onThread(ctx, func() (result R, err error) {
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
		d.mu.Lock()
		defer d.mu.Unlock()
		d.last++
		d.objects[d.last] = o
		return d.last, nil
	}, func(h driver.Handle) { _ = d.Release(context.Background(), h) })
}

// find returns the object behind a handle, or nil if there is none of that type.
func find[T object](d *device, h driver.Handle) T {
	d.mu.RLock()
	o, _ := d.objects[h].(T)
	d.mu.RUnlock()
	return o
}

// all returns the objects of one type, oldest first.
func all[T object](d *device) []T {
	d.mu.RLock()
	defer d.mu.RUnlock()
	var found []T
	for _, h := range slices.Sorted(maps.Keys(d.objects)) {
		if o, ok := d.objects[h].(T); ok {
			found = append(found, o)
		}
	}
	return found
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
		d.mu.RLock()
		health.Objects = len(d.objects)
		d.mu.RUnlock()
		err = d.calls.Try(d.calls.MemoryInfo,
			uintptr(unsafe.Pointer(&health.FreeBytes)), uintptr(unsafe.Pointer(&health.TotalBytes)))
		return health, err
	}, nil)
}

// Release implements driver.Device.
func (d *device) Release(ctx context.Context, h driver.Handle) error {
	return d.perform(ctx, func() error {
		o := d.take(h)
		if o == nil {
			return unknownHandle("an object", h)
		}
		return o.destroy()
	})
}

// take forgets a handle and returns its object, or nil.
func (d *device) take(h driver.Handle) object {
	d.mu.Lock()
	defer d.mu.Unlock()
	o := d.objects[h]
	delete(d.objects, h)
	return o
}

// drain waits for the work that the device has been given. Vendors wait for it
// anyway before they free or unload, but may keep other threads from queueing
// meanwhile, perhaps the very work that would let a stream go on. This wait does not.
func (d *device) drain() error { return d.calls.Do(d.calls.Synchronize) }

// giveBack frees, unpins or unloads. It does so even after a fault, if the vendor will take it.
func (d *device) giveBack(f native.Func, handle uintptr) (err error) {
	drained := d.drain()
	d.traffic.whenIdle(func() { err = d.calls.Do(f, handle) })
	return cmp.Or(drained, err)
}

// Close implements driver.Device.
func (d *device) Close() error {
	d.mu.Lock()
	was := d.closed
	d.closed = true
	d.mu.Unlock()
	if was {
		return nil
	}
	d.endLife()
	d.traffic.stop()
	d.threads.Wait()

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer d.unbind()
	_ = d.bind() // without the context the calls below fail, harmlessly
	d.dismantle()
	return nil
}

// dismantle gives everything back. It ignores failures, since after a fault all calls fail.
func (d *device) dismantle() {
	_ = d.drain()
	for _, o := range all[object](d) {
		_ = o.destroy()
	}
	d.mu.Lock()
	clear(d.objects)
	d.mu.Unlock()
	d.events.close()
	d.records.close()
	c := d.calls
	for _, b := range d.bounces.made {
		c.HostFree.Fast(pointerTo(b))
	}
	d.barrierRoom.close(c)
	d.gatherRoom.close(c)
	if d.service != 0 {
		c.StreamDestroy.Fast(d.service)
	}
	// The symmetric heap lives in the context, and lasts as long as the process.
	if c.ReleaseContext.Found() && !processHeap.livesIn(d.context) {
		c.ReleaseContext.Fast(d.native)
	}
}

func isFatal(err error) bool { return err != nil && status.From(err).Fatal }

// fail sets the error that all calls give from now on. The vendor's status only
// says that something faulted; if a Go kernel left a record, the failure is
// reported as that launch's. Otherwise it goes to noticed, the stream that met
// it, which may be nil.
func (d *device) fail(noticed *stream, cause error) {
	d.failOnce.Do(func() {
		err, seq := status.From(cause), uint64(0)
		streams := all[*stream](d)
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
		for _, c := range all[*comm](d) {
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
