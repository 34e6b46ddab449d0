package sim

import (
	"context"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/driver/queue"
	"github.com/accelkit/accelkit/drivers/sim/internal/fabric"
	"github.com/accelkit/accelkit/drivers/sim/internal/strict"
)

// device is one open simulated device.
type device struct {
	config *config
	info   driver.Info
	log    hclog.Logger
	arena  *arena
	queues *queue.Set
	faults *faults
	node   *fabric.Node
	// tracker is told of no memory and no stream unless the device is strict.
	tracker  *strict.Tracker
	programs programs

	mu      sync.RWMutex
	last    driver.Handle
	objects map[driver.Handle]object
	closed  bool
}

// object is what a handle stands for.
type object interface {
	// release destroys it. No command uses it any more.
	release()
}

func openDevice(c *config, index int, log hclog.Logger) (driver.Device, error) {
	a, err := newArena(c.memory)
	if err != nil {
		return nil, err
	}
	return &device{
		config: c, info: c.info(index), log: log, arena: a, queues: queue.NewSet(), node: fabric.NewNode(a.bytes, a.file),
		faults: newFaults(c.faults, index), objects: map[driver.Handle]object{}, tracker: strict.NewTracker(),
	}, nil
}

// add gives an object a handle. build runs under the device's lock, and not once it is closed.
func (d *device) add(build func(driver.Handle) (object, error)) (driver.Handle, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return 0, statuses.Errorf(invalidHandle, "the device is closed")
	}
	o, err := build(d.last + 1)
	if err != nil {
		return 0, err
	}
	d.last++
	d.objects[d.last] = o
	return d.last, nil
}

// find returns the object of a handle, which must be an O.
func find[O object](d *device, h driver.Handle) (O, error) {
	d.mu.RLock()
	o, ok := d.objects[h].(O)
	d.mu.RUnlock()
	if !ok {
		return o, statuses.Errorf(invalidHandle, "%d is not the handle of a %T", h, o)
	}
	return o, nil
}

func (d *device) Info() driver.Info { return d.info }

func (d *device) Health(context.Context) (driver.Health, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return driver.Health{FreeBytes: d.arena.freeBytes(), TotalBytes: d.config.memory, Objects: len(d.objects)}, d.faults.gone()
}

func (d *device) Release(_ context.Context, h driver.Handle) error {
	d.mu.Lock()
	o := d.objects[h]
	delete(d.objects, h)
	d.mu.Unlock()
	if o == nil {
		return statuses.Errorf(invalidHandle, "nothing has the handle %d", h)
	}
	o.release()
	d.tracker.Release(h)
	return nil
}

func (d *device) Close() error {
	d.mu.Lock()
	already := d.closed
	d.closed = true
	d.mu.Unlock()
	if already {
		return nil
	}
	d.node.Close()
	d.queues.Close()
	d.mu.Lock()
	objects := d.objects
	d.objects = nil
	d.mu.Unlock()
	d.arena.close() // first, so that the memory goes in one piece
	for _, o := range objects {
		o.release()
	}
	return nil
}
