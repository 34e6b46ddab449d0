package plugin

import (
	"context"
	"fmt"
	"sync/atomic"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// This file refuses what a newer program sends and this plugin does not understand, and keeps the device usable.

// checkFields returns an error if a request has a field that is not in this build's plugin.proto.
func (s *server) checkFields(request proto.Message) error {
	return protorange.Range(request.ProtoReflect(), func(at protopath.Values) error {
		if m, ok := at.Index(-1).Value.Interface().(protoreflect.Message); ok && len(m.GetUnknown()) > 0 {
			return s.notUnderstood(fmt.Sprintf("a field of %s", m.Descriptor().Name()))
		}
		return nil
	})
}

// Unknown implements wire.Sink. Only the driver can fail a stream in the order of its commands,
// so the command becomes a Wait for a stream that has failed, and the reporter replaces the error.
func (d *servedDevice) Unknown(stream driver.Handle, c *driver.Command) {
	failed, err := d.failedStream()
	if err != nil {
		d.lost(err)
		return
	}
	if known, ok := d.reporters.Load(stream); ok {
		refusal := &refusal{failed, d.server.notUnderstood(fmt.Sprintf("a command of kind %d, or one of its fields", c.Kind))}
		known.(*reporter).refusal.CompareAndSwap(nil, refusal)
	}
	d.Submit(stream, []driver.Command{{Kind: driver.Wait, Timed: c.Timed, Site: c.Site, Event: failed.end}})
}

// refusal is the error for a stream's first command that was not understood.
type refusal struct {
	awaited *failedStream
	err     error
}

// explain returns the refusal in place of the failure that stands for it.
func (r *refusal) explain(failure error) error {
	if r == nil {
		return failure
	}
	if stands := r.awaited.failure.Load(); stands == nil || status.From(failure).Text != stands.Text {
		return failure
	}
	return r.err
}

// failedStream is a stream of the plugin's own, which fails at once. It implements driver.Progress.
type failedStream struct {
	end     driver.Event
	failure atomic.Pointer[status.Error]
	ended   chan struct{}
}

func (f *failedStream) Reached(uint64, driver.Interval) { close(f.ended) }
func (f *failedStream) Failed(_ uint64, err error)      { f.failure.Store(status.From(err)) }

func (d *servedDevice) newFailedStream() (*failedStream, error) {
	ctx, cancel := context.WithTimeout(context.Background(), heartbeatInterval)
	defer cancel()
	f := &failedStream{ended: make(chan struct{})}
	h, err := d.NewStream(ctx, driver.StreamOptions{Name: "commands that are not understood"}, f)
	if err != nil {
		return nil, err
	}
	f.end = driver.Event{Stream: h, Seq: 2}
	d.Device.Submit(h, []driver.Command{{Kind: driver.Hold}, {Kind: driver.Mark}})
	d.Notify(driver.Notice{Kind: driver.Abandon, Event: driver.Event{Stream: h, Seq: 1}})
	select {
	case <-f.ended:
	case <-ctx.Done(): // a Wait still fails, though perhaps with the driver's own error
	}
	return f, nil
}
