package sim

import (
	"context"

	"github.com/accelkit/accelkit/accel/driver"
)

// graph is a recorded list of commands. A stream replays it in place, without copying it.
type graph []driver.Command

func (graph) release() {}

func (d *device) NewGraph(_ context.Context, commands []driver.Command) (driver.Handle, error) {
	return d.add(func(driver.Handle) (object, error) { return graph(commands), nil })
}

func (s *stream) replay(h driver.Handle) {
	if g, err := find[graph](s.device, h); err == nil { // or the device has closed
		s.recordSubmission(g)
		s.device.queues.Replay(s.handle, g)
	}
}
