package accel

import (
	"sync"

	"github.com/accelkit/accelkit/accel/driver"
)

// Hold stops the stream at this position until release is called, as an event of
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
	err = s.hold(op, nil, func() bool {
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

// hold queues a Hold, and calls wait in the background. When that returns the Hold
// ends, and it fails unless wait returned true. awaited is the event behind it, or nil.
func (s *Stream) hold(op opLabel, awaited *Event, wait func() bool) error {
	sub, err := s.begin(noContext, op)
	if err != nil {
		return err
	}
	sub.awaited = awaited
	cmd := sub.command()
	cmd.Kind, cmd.Timed = driver.Hold, s.track != nil
	previous, ended := s.lastHold, make(chan struct{})
	s.lastHold = ended // a Hold uses no resource, so commit is sure to submit it
	at, err := sub.commit(noContext)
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
