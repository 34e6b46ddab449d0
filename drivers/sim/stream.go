package sim

import (
	"context"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/driver/queue"
)

// quickBytes is the largest copy or fill that takes less time than waking a goroutine for it.
const quickBytes = 4 << 10

// stream runs one stream's commands; package queue orders them.
type stream struct {
	device *device
	handle driver.Handle
	name   string
}

func (d *device) NewStream(_ context.Context, o driver.StreamOptions, p driver.Progress) (driver.Handle, error) {
	h, err := d.add(func(h driver.Handle) (object, error) { return &stream{device: d, handle: h, name: o.Name}, nil })
	if err != nil {
		return 0, err
	}
	s, err := find[*stream](d, h)
	if err == nil {
		d.queues.Add(h, p, queue.Worker{Run: s.run, Skip: s.skip, Quick: s.quick})
	}
	return h, err
}

func (s *stream) release() { s.device.queues.Remove(s.handle) }

func (d *device) Submit(stream driver.Handle, commands []driver.Command) {
	d.queues.Submit(stream, commands)
}

func (d *device) Notify(n driver.Notice) { d.queues.Notify(n) }

func (s *stream) quick(c *driver.Command) bool {
	return (c.Kind == driver.Copy || c.Kind == driver.Fill) && c.Dst.Size <= quickBytes
}

func (s *stream) run(ctx context.Context, seq uint64, c *driver.Command) error {
	switch c.Kind {
	case driver.Copy:
		return s.copy(ctx, c)
	case driver.Fill:
		return s.fill(ctx, c)
	case driver.RunCollective, driver.Put, driver.Get, driver.WaitSignal, driver.SymmetricBarrier:
		return s.communicate(ctx, seq, c)
	}
	return statuses.Errorf(notSupported, "the simulator has no command %v", c.Kind)
}
