package accel

import (
	"sync"

	"github.com/accelkit/accelkit/accel/driver"
)

// Wait makes the work queued from now on wait for an event, of any device. If
// the event fails, so does this stream.
func (s *Stream) Wait(e *Event) error {
	op := newOp("wait")
	if err := s.check(op); err != nil {
		return err
	}
	if err := e.check(op); err != nil {
		return s.dev.wrap(op, err)
	}
	return s.waitFor(op, e)
}

func (s *Stream) waitFor(op opLabel, e *Event) error {
	p := e.position
	op.subject, op.bytes = e, 0
	s.mu.Lock()
	err, known := s.usableLocked(), s.after
	s.mu.Unlock()
	if s.capture != nil {
		err = errCapturing("made to wait")
	}
	if err != nil || p.stream == s {
		return s.dev.wrap(op, err)
	}

	// The driver can wait for a stream of its own, if that is still there to tell of a failure.
	direct := false
	if !p.ended() || p.stream.timeline.failure.Load() != nil {
		err = s.hold(op, func(cmd *driver.Command) bool {
			if direct = p.stream.dev == s.dev && s.use(p.stream.self); direct {
				cmd.Kind, cmd.Event = driver.Wait, p.event()
			}
			return !direct
		}, func() bool {
			return p.stream.timeline.wait(s.dev.ctx, p.seq) == nil && p.stream.timeline.errAt(p.seq) == nil
		})
	} else if s.track != nil && e.traced {
		// There is nothing to wait for, but the arrow needs somewhere to end.
		err = s.queue(op, func(cmd *driver.Command) error {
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
		if err := s.queue(op, func(cmd *driver.Command) error {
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
	op := newOp("hold")
	if err := s.check(op); err != nil {
		return nil, err
	}
	if s.capture != nil {
		return nil, s.dev.wrap(op, errCapturing("held"))
	}
	released := make(chan struct{})
	err = s.hold(op, func(*driver.Command) bool { return true }, func() bool {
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
func (s *Stream) hold(op opLabel, needed func(*driver.Command) bool, wait func() bool) error {
	var previous <-chan struct{}
	var ended chan struct{}
	at, err := s.enqueue(noContext, op, func(cmd *driver.Command) error {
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
