package engine

import "github.com/accelkit/accelkit/internal/spin"

// await returns when an event has been reached.
func await(e Event) (err error) {
	if spin.UntilLocked(func() (over bool) {
		over, err = e.Query()
		return over
	}) {
		return err
	}
	return e.Wait()
}

// finish returns when a queue has done all that it was given.
func finish(q Queue) error {
	e, err := q.Record(false)
	if err != nil {
		return err
	}
	defer e.Release()
	return await(e)
}

// release ends the hold on an event, if there is one.
func release(e Event) {
	if e != nil {
		e.Release()
	}
}
