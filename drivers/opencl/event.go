package opencl

import (
	"cmp"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/backend/engine"
	"github.com/accelkit/accelkit/internal/native/statuses"
)

// event is a command's cl_event. It implements engine.Event.
type event struct {
	*clContext
	handle uintptr
	refs   atomic.Int32
	// The runtime writes these, for the one thread at a time that reports the event.
	state int32
	end   int64
}

func (q *queue) Record(timed bool) (engine.Event, error) {
	// The last command may have ended long ago, so its time will not do.
	if timed || q.last == 0 {
		if err := q.enqueue(q.marker, q.handle, 0, 0, q.event()); err != nil {
			return nil, err
		}
	}
	if err := q.Flush(); err != nil {
		return nil, err
	}
	e, _ := q.events.Take(func() (*event, error) { return &event{clContext: q.clContext}, nil })
	e.handle, q.last = q.last, 0
	e.refs.Store(1)
	return e, nil
}

func (e *event) Retain() { e.refs.Add(1) }

func (e *event) Release() {
	if e.refs.Add(-1) == 0 {
		e.releaseEvent.Fast(e.handle)
		e.events.Release(e)
	}
}

func (e *event) Query() (bool, error) {
	if err := e.Do(e.getEventInfo, e.handle, eventStatus, unsafe.Sizeof(e.state), uintptr(unsafe.Pointer(&e.state)), 0); err != nil {
		return true, err
	}
	if e.state >= eventComplete {
		return e.state == eventComplete, nil
	}
	// Whatever the number means from a call, from a command it means that the context is in no known state.
	err := clStatus.Errorf(int(e.state), "a command ended abnormally, as one does after a kernel has used a bad address")
	if !err.Fatal {
		err.Code, err.Fatal, err.Transient, err.Advice = status.DeviceLost, true, false, statuses.Reopen
	}
	return true, err
}

func (e *event) Wait() error {
	waited := e.Do(e.waitForEvents, 1, uintptr(unsafe.Pointer(&e.handle)))
	if waited == nil {
		return nil
	}
	_, cause := e.Query()
	return cmp.Or(cause, waited)
}

func (e *event) Time() (int64, error) {
	if e.noClock {
		return time.Now().UnixNano(), nil
	}
	err := e.Do(e.getProfilingInfo, e.handle, profilingEnd, unsafe.Sizeof(e.end), uintptr(unsafe.Pointer(&e.end)), 0)
	return e.clockZero + e.end, err
}

// StartClock falls back on the host's clock, read when an event is seen to have ended, if the device keeps no times.
func (c *clContext) StartClock(q engine.Queue) error {
	e, err := q.Record(true)
	if err != nil {
		return err
	}
	defer e.Release()
	if err := e.Wait(); err != nil {
		return err
	}
	now := time.Now().UnixNano()
	at, err := e.Time()
	// No clock is in its first microsecond. Rusticl 22 gives each command the times 0 to 3.
	c.clockZero, c.noClock = now-at, err != nil || at < 1000
	return nil
}
