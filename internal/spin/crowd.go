package spin

import (
	"runtime"
	"time"
)

// Crowd is [Until] for one of many peers that work in step, as ranks do. They may
// well outnumber the cores, and then a yield is how the awaited peer gets to run:
// it takes a turn round all the others, which is no reason to give up.
// One goroutine at a time may use it.
type Crowd struct {
	// Goroutines says that some of the peers are in this process.
	Goroutines bool

	suspicion int           // rises with a slow yield, and falls with a wait that has none
	restUntil time.Duration // since epoch
}

const (
	// leastTurns is how many yields to make even if they use up the budget.
	leastTurns = 8
	// A yield is slow now and then, when the program gets a core to queue more work.
	// Only a run of them shows a stranger that keeps the core whenever it is offered.
	slowYieldSuspicion, restSuspicion = 4, 12
)

// Until reports whether ready became true soon. If not, the caller should sleep.
func (c *Crowd) Until(ready func() bool) bool {
	start := time.Since(epoch)
	if start < c.restUntil {
		return look(ready)
	}
	c.suspicion = max(c.suspicion-1, 0)
	for turn, before := 0, start; !ready(); turn++ {
		if turn >= leastTurns && before-start > 2*Budget {
			return false
		}
		if c.Goroutines {
			if runtime.Gosched(); ready() {
				break
			}
		}
		yieldThread()
		now := time.Since(epoch)
		if now-before > slowYield {
			if c.suspicion = min(c.suspicion+slowYieldSuspicion, restSuspicion); c.suspicion == restSuspicion {
				c.restUntil = now + restTime
				return ready()
			}
		}
		before = now
	}
	return true
}
