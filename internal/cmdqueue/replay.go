package cmdqueue

import (
	"iter"

	"github.com/accelkit/accelkit/accel/driver"
)

// SplitAtReplays yields a batch of commands in order, in parts that are never empty.
// A part is either one Replay, or as many other commands as come in a row.
func SplitAtReplays(commands []driver.Command) iter.Seq[[]driver.Command] {
	return func(yield func([]driver.Command) bool) {
		for rest := commands; len(rest) > 0; {
			n := 1
			for rest[0].Kind != driver.Replay && n < len(rest) && rest[n].Kind != driver.Replay {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}
