package accel

import (
	"context"
	"time"
)

// maxStallTick is the most of the stall time that one stop of the program uses up.
const maxStallTick = 100 * time.Millisecond

// stallContext returns a context that ends once the program has run for the stall time.
// It counts ticks and has no deadline, since the clock runs on while a scheduler or a
// debugger has the program stopped.
func (d *Device) stallContext() (context.Context, context.CancelFunc) {
	stall := d.driver.address.Stall
	ctx, cancel := context.WithCancelCause(context.Background())
	tick := max(1, min(stall/8, maxStallTick))
	first := time.AfterFunc(tick, func() { // most calls have returned by then, and need no goroutine
		ticker := time.NewTicker(tick)
		defer ticker.Stop()
		for left := stall - tick; left > 0; left -= tick {
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return
			}
		}
		cancel(stalled(stall))
	})
	return ctx, func() {
		first.Stop()
		cancel(nil)
	}
}

// stalled is the cause of a timeout that the address key stall set.
type stalled time.Duration

func (s stalled) Error() string {
	return "the device made no progress for " + time.Duration(s).String() + " (the address key stall sets this)"
}
