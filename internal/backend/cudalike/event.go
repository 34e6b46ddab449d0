package cudalike

import (
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/backend/engine"
)

// event implements engine.Event. It goes back to its pool, to be recorded again, with its last Release.
type event struct {
	context *context
	handle  uintptr
	stream  uintptr // where it was last recorded
	pool    *engine.Pool[*event]
	refs    atomic.Int32
}

func (q *queue) Record(timed bool) (engine.Event, error) {
	c := q.context
	pool, flags := &c.plainEvents, c.Flags.Event
	if timed {
		pool, flags = &c.timedEvents, c.Flags.TimedEvent
	}
	e, err := pool.Take(func() (*event, error) {
		e := &event{context: c, pool: pool}
		return e, c.Try(c.EventCreate, uintptr(unsafe.Pointer(&e.handle)), flags)
	})
	if err != nil {
		return nil, err
	}
	e.refs.Store(1)
	e.stream = q.handle
	if err := c.Do(c.EventRecord, e.handle, q.handle); err != nil {
		e.Release()
		return nil, err
	}
	return e, nil
}

func (q *queue) Wait(e engine.Event) error {
	return q.context.Do(q.context.StreamWaitEvent, q.handle, e.(*event).handle, 0)
}

func (e *event) Retain() { e.refs.Add(1) }

func (e *event) Release() {
	if e.refs.Add(-1) == 0 {
		e.pool.Release(e)
	}
}

func (e *event) Query() (bool, error) {
	c := e.context
	number := c.EventQuery.Fast(e.handle)
	if number == c.Pending {
		return false, nil
	}
	if number != 0 {
		return true, c.Check(c.EventQuery, number)
	}
	return true, e.streamFault()
}

// streamFault returns the fault of the event's stream, where the event itself does not tell of it.
func (e *event) streamFault() error {
	c := e.context
	if !c.StreamQuery.Found() {
		return nil
	}
	if number := c.StreamQuery.Fast(e.stream); number != c.Pending {
		return c.Check(c.StreamQuery, number)
	}
	return nil
}

func (e *event) Wait() error {
	for {
		// One vendor's wait gives up after a while, with the work still running.
		err := e.context.Do(e.context.EventSynchronize, e.handle)
		if err == nil {
			return e.streamFault()
		}
		if status.Of(err) != status.Timeout || status.From(err).Fatal {
			return err
		}
	}
}

func (e *event) Time() (int64, error) { return e.context.clock.read(e) }

// eventClock turns timed events into nanoseconds.
//
// A vendor gives only the distance between two events, in milliseconds as a
// float32, which after a day is good to 8 ms. So the clock measures from an
// anchor, and moves the anchor up to any event that it finds far from it. A long
// pause then shifts all later times by one small error, and costs them no precision.
type eventClock struct {
	mu      sync.Mutex
	anchor  *event
	at      int64   // the anchor's time
	elapsed float32 // where the vendor writes, kept off the stack
}

// maxAnchorDistance is the distance at which a float32 of milliseconds is still good to 60 ns.
const maxAnchorDistance = int64(time.Second)

func (c *context) StartClock(q engine.Queue) error {
	anchor, err := q.Record(true)
	if err != nil {
		return err
	}
	err = anchor.Wait()
	c.clock.anchor, c.clock.at = anchor.(*event), time.Now().UnixNano()
	return err
}

// read returns the time of an event that has been reached.
func (c *eventClock) read(e *event) (int64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	since, err := c.between(c.anchor, e)
	if err != nil || since < 0 {
		// Another stream moved the anchor past e, and not every vendor measures backwards.
		since, err = c.between(e, c.anchor)
		since = -since
	}
	if err != nil {
		return 0, err
	}
	at := c.at + since
	if since > maxAnchorDistance {
		e.Retain()
		c.anchor.Release()
		c.anchor, c.at = e, at
	}
	return at, nil
}

func (c *eventClock) between(from, to *event) (int64, error) {
	calls := from.context.Calls
	err := calls.Do(calls.EventElapsed, uintptr(unsafe.Pointer(&c.elapsed)), from.handle, to.handle)
	return int64(float64(c.elapsed) * float64(time.Millisecond)), err
}
