package accel

import (
	"context"
	"sync"
	"time"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// Event is a place in a stream. It holds nothing on the device, and needs no Close.
type Event struct {
	point point
	after clock
	at    int64 // on the device's clock; set before point is reached
	// traced is set if a trace shows the event, so that an arrow can leave it.
	traced bool
}

// Record returns an event that ends when the work queued so far has.
func (s *Stream) Record() (*Event, error) {
	c := called("record")
	if err := s.check(c); err != nil {
		return nil, err
	}
	return s.record(c)
}

func (s *Stream) record(c call) (*Event, error) {
	e := &Event{traced: s.track != nil}
	err := s.queue(c, func(cmd *driver.Command) error {
		if s.capture != nil {
			return errCapturing("given an event")
		}
		cmd.Kind, cmd.Timed = driver.Mark, true
		e.point, e.after = point{s, s.seq + 1}, s.after
		s.timeline.expect(timing{seq: e.point.seq, event: e})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return e, nil
}

// fence is Record for this package's own use. Its event has no time, unless a trace needs it.
func (s *Stream) fence(c call) (*Event, error) {
	if s.track != nil {
		return s.record(c)
	}
	p, after, err := s.mark(c)
	if err != nil {
		return nil, err
	}
	return &Event{point: p, after: after}, nil
}

func (e *Event) check(c call) error {
	if e == nil || e.point.stream == nil {
		return c.refuse("the event is nil")
	}
	return nil
}

// Device returns the device of the event's stream.
func (e *Event) Device() *Device { return e.point.stream.dev }

// Sync waits for the event, and returns its stream's failure if that came before it.
func (e *Event) Sync(ctx context.Context) error {
	c := called("sync event")
	if err := e.check(c); err != nil {
		return err
	}
	return e.point.stream.finish(ctx, c, e.point.seq, e.after)
}

// Query reports whether the event has ended, without waiting. An event that has
// failed, or whose device has, is done and has an error.
func (e *Event) Query() (done bool, err error) {
	if e == nil || e.point.stream == nil {
		return false, e.check(called("query event"))
	}
	d := e.Device()
	if err := d.Err(); err != nil {
		return true, err
	}
	if !e.point.ended() {
		if d.inner.Poll(); !e.point.ended() {
			return false, nil
		}
	}
	e.after.observe(e.point)
	return true, e.outcome()
}

// Since returns the time on the device from start to e, which is negative if e
// came first. Both must have ended, on the same device.
func (e *Event) Since(start *Event) (time.Duration, error) {
	c := called("elapsed time")
	for _, event := range []*Event{e, start} {
		if err := event.check(c); err != nil {
			return 0, err
		}
		if event.Device() != e.Device() {
			return 0, e.Device().wrap(c, status.Errorf(status.InvalidArgument, "the start is an event of %s", event.Device().info.ID))
		}
		if done, err := event.Query(); err != nil {
			return 0, err
		} else if !done {
			return 0, e.Device().wrap(c, status.Errorf(status.InvalidUsage, "an event has not ended; Sync it first"))
		}
	}
	return time.Duration(e.at - start.at), nil
}

// outcome returns why an event that is over failed. One that ended well stays
// so, whatever happens to its device afterwards.
func (e *Event) outcome() error {
	if err := e.point.stream.timeline.errAt(e.point.seq); err != nil || e.point.ended() {
		return err
	}
	return e.Device().Err()
}

// Wait makes the work queued from now on wait for an event, of any device. If
// the event fails, so does this stream.
func (s *Stream) Wait(e *Event) error {
	c := called("wait")
	if err := s.check(c); err != nil {
		return err
	}
	if err := e.check(c); err != nil {
		return s.dev.wrap(c, err)
	}
	return s.waitFor(c, e)
}

func (s *Stream) waitFor(c call, e *Event) error {
	p := e.point
	c.subject, c.bytes = e, 0
	s.mu.Lock()
	err, known := s.usableLocked(), s.after
	s.mu.Unlock()
	if s.capture != nil {
		err = errCapturing("made to wait")
	}
	if err != nil || p.stream == s {
		return s.dev.wrap(c, err)
	}

	// The driver can wait for a stream of its own, if that is still there to tell of a failure.
	direct := false
	if !p.ended() || p.stream.timeline.failure.Load() != nil {
		err = s.hold(c, func(cmd *driver.Command) bool {
			if direct = p.stream.dev == s.dev && s.use(p.stream.self); direct {
				cmd.Kind, cmd.Event = driver.Wait, p.event()
			}
			return !direct
		}, func() bool {
			return p.stream.timeline.wait(s.dev.ctx, p.seq) == nil && p.stream.timeline.errAt(p.seq) == nil
		})
	} else if s.track != nil && e.traced {
		// There is nothing to wait for, but the arrow needs somewhere to end.
		err = s.queue(c, func(cmd *driver.Command) error {
			cmd.Kind, cmd.Timed = driver.Mark, true
			return nil
		})
	}
	if err != nil {
		return err
	}

	// A strict device hears of every place of its own that this stream now comes after.
	for _, q := range e.after.with(p, nil) {
		if q.stream.dev != s.dev || q.stream == s || known.covers(q) || direct && q == p {
			continue
		}
		if err := s.queue(c, func(cmd *driver.Command) error {
			cmd.Kind, cmd.Event = driver.Wait, q.event()
			return nil
		}); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.after = s.after.with(p, e.after)
	return nil
}

// Hold stops the stream at this point until release is called, as an event of
// the program's own. Work may be queued behind it meanwhile.
func (s *Stream) Hold() (release func(), err error) {
	c := called("hold")
	if err := s.check(c); err != nil {
		return nil, err
	}
	if s.capture != nil {
		return nil, s.dev.wrap(c, errCapturing("held"))
	}
	released := make(chan struct{})
	err = s.hold(c, func(*driver.Command) bool { return true }, func() bool {
		select {
		case <-released:
		case <-s.dev.Done():
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() { close(released) }), nil
}

// hold queues a Hold, unless needed builds some other command, and ends it in
// the background when wait returns: well if it returns true.
func (s *Stream) hold(c call, needed func(*driver.Command) bool, wait func() bool) error {
	var previous <-chan struct{}
	var ended chan struct{}
	at, err := s.enqueue(noContext, c, func(cmd *driver.Command) error {
		if cmd.Timed = s.track != nil; needed(cmd) {
			cmd.Kind, ended = driver.Hold, make(chan struct{})
			previous, s.lastHold = s.lastHold, ended
		}
		return nil
	})
	if ended == nil {
		return err
	}
	go func() {
		defer close(ended)
		if previous != nil {
			<-previous // a stream's holds end in order
		}
		notice := driver.Notice{Kind: driver.Abandon, Event: at.event()}
		if wait() {
			notice.Kind = driver.Resume
		}
		if s.dev.failure.Load() == nil {
			s.dev.inner.Notify(notice)
		}
	}()
	return err
}
