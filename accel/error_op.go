package accel

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/accelkit/accelkit/accel/internal/callsite"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/bytesize"
)

// call is a program's call into this package, kept to name it in an error.
type call struct {
	op     string
	site   *status.Site
	bytes  int64  // moved, if that says anything
	number uint64 // a collective's place among its communicator's
	// subject is what explains a failure or a long wait: the *Event waited for,
	// the *Graph replayed, or the *Comm that it runs on.
	subject any
}

// called starts a call. It must be called by the exported function itself.
func called(op string) call { return call{op: op, site: callsite.OfCaller()} }

func (c call) String() string {
	text := c.op
	if c.number != 0 {
		text += fmt.Sprintf(" #%d", c.number)
	}
	if c.bytes != 0 {
		text += " " + bytesize.Format(c.bytes)
	}
	return text
}

func (c call) recall() status.Call {
	recalled := status.Call{Op: c.String()}
	if c.site != nil {
		recalled.Site = *c.site
	}
	return recalled
}

var hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname() // an error is no less clear without it
	return name
})

// annotate returns a copy of err that says where it happened.
func (c call) annotate(err error, device string, pid int) *status.Error {
	e := status.From(err)
	recalled := c.recall()
	e.Op, e.Site, e.Device, e.Host = recalled.Op, recalled.Site, device, hostname()
	if pid != 0 {
		e.PID = pid
	}
	return e
}

// refuse returns the error of a call that names no device.
func (c call) refuse(format string, args ...any) error {
	return c.annotate(invalid(format, args...), "", 0)
}

func invalid(format string, args ...any) error {
	return status.Errorf(status.InvalidArgument, format, args...)
}

// contextError is the error for a context that has ended, with its cause if it was given one.
func contextError(ctx context.Context) *status.Error {
	return status.Errorf(status.Of(ctx.Err()), "%w", context.Cause(ctx))
}
