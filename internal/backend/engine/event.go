package engine

import "github.com/accelkit/accelkit/internal/spin"

// awaitEvent returns when an event has been reached.
func awaitEvent(e Event) (err error) {
	if spin.UntilLocked(func() (over bool) {
		over, err = e.Query()
		return over
	}) {
		return err
	}
	return e.Wait()
}

// synchronize returns when a queue has done all that it was given.
func synchronize(q Queue) error {
	e, err := q.Record(false)
	if err != nil {
		return err
	}
	defer e.Release()
	return awaitEvent(e)
}

// releaseEvent releases an event that may be nil.
func releaseEvent(e Event) {
	if e != nil {
		e.Release()
	}
}
