package engine

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/spin"
)

// event is one of the vendor's. It is recorded again only once nobody holds it.
type event struct {
	native  uintptr
	home    *pool[*event]
	holders atomic.Int32
}

// eventPool has a device's events.
type eventPool struct {
	calls        *Calls
	plain, timed pool[*event]
}

// record places an event at the end of a stream. The caller holds it.
func (p *eventPool) record(stream uintptr, timed bool) (*event, error) {
	home, flags := &p.plain, p.calls.Flags.Event
	if timed {
		home, flags = &p.timed, p.calls.Flags.TimedEvent
	}
	e, err := home.take(func() (*event, error) {
		e := &event{home: home}
		return e, p.calls.Try(p.calls.EventCreate, uintptr(unsafe.Pointer(&e.native)), flags)
	})
	if err != nil {
		return nil, err
	}
	e.holders.Store(1)
	if err := p.calls.Do(p.calls.EventRecord, e.native, stream); err != nil {
		e.release()
		return nil, err
	}
	return e, nil
}

// release ends one hold on an event, which may be nil.
func (e *event) release() {
	if e != nil && e.holders.Add(-1) == 0 {
		e.home.release(e)
	}
}

// query reports whether the event has been reached.
func (p *eventPool) query(e *event) (bool, error) {
	number := p.calls.EventQuery.Fast(e.native)
	if number == p.calls.Pending {
		return false, nil
	}
	return true, p.calls.Check(p.calls.EventQuery, number)
}

// await returns when the event has been reached.
func (p *eventPool) await(e *event) (err error) {
	if spin.UntilLocked(func() (over bool) {
		over, err = p.query(e)
		return over
	}) {
		return err
	}
	for {
		// One vendor's wait gives up after a while, with the work still running.
		err = p.calls.Do(p.calls.EventSynchronize, e.native)
		if status.Of(err) != status.Timeout || isFatal(err) {
			return err
		}
	}
}

// pass returns when a stream has done all that it was given.
func (p *eventPool) pass(stream uintptr) error {
	e, err := p.record(stream, false)
	if err != nil {
		return err
	}
	defer e.release()
	return p.await(e)
}

func (p *eventPool) close() {
	for _, e := range slices.Concat(p.plain.made, p.timed.made) {
		p.calls.EventDestroy.Fast(e.native)
	}
}

// clock turns timed events into nanoseconds.
//
// A vendor gives only the distance between two events, in milliseconds as a
// float32, which after a day is good to 8 ms. So the clock measures from an
// anchor, and moves the anchor up to any event that it finds far from it. A long
// silence then shifts all later times by one small error, and costs them no precision.
type clock struct {
	events *eventPool

	mu      sync.Mutex
	anchor  *event
	at      int64   // the anchor's time
	elapsed float32 // where the vendor writes, kept off the stack
}

// anchorReach is the distance at which a float32 of milliseconds is still good to 60 ns.
const anchorReach = int64(time.Second)

func (c *clock) start(events *eventPool, stream uintptr) (err error) {
	c.events = events
	if c.anchor, err = events.record(stream, true); err != nil {
		return err
	}
	err = events.await(c.anchor)
	c.at = time.Now().UnixNano()
	return err
}

// read returns the time of an event that has been reached.
func (c *clock) read(e *event) (int64, error) {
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
	if since > anchorReach {
		e.holders.Add(1)
		c.anchor.release()
		c.anchor, c.at = e, at
	}
	return at, nil
}

func (c *clock) between(from, to *event) (int64, error) {
	calls := c.events.calls
	err := calls.Do(calls.EventElapsed, uintptr(unsafe.Pointer(&c.elapsed)), from.native, to.native)
	return int64(float64(c.elapsed) * float64(time.Millisecond)), err
}
