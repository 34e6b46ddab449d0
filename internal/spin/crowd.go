package spin

import (
	"runtime"
	"time"
)

// Crowd is [Until] for one of many peers that work in lockstep, as ranks do. They may
// outnumber the cores, and then yielding is how the awaited peer gets to run. Such a
// yield lasts until all the others have run, so a single slow one is no reason to stop
// spinning. One goroutine at a time may use it.
type Crowd struct {
	// Goroutines says that some of the peers are in this process.
	Goroutines bool

	slowScore   int           // rises with each slow yield, and falls by one with each wait
	pausedUntil time.Duration // since epoch
}

const (
	// minYields is how many yields to make even if they use up the budget.
	minYields = 8
	// A yield is slow now and then, when the program gets a core to queue more work. Only
	// several close together show that an unrelated process is competing for the core. Each
	// adds slowYieldScore, and spinning pauses at pauseScore.
	slowYieldScore, pauseScore = 4, 12
)

// Until reports whether ready became true soon. If not, the caller should sleep.
func (c *Crowd) Until(ready func() bool) bool {
	start := time.Since(epoch)
	if start < c.pausedUntil {
		return poll(ready)
	}
	c.slowScore = max(c.slowScore-1, 0)
	for yields, before := 0, start; !ready(); yields++ {
		if yields >= minYields && before-start > 2*Budget {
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
			if c.slowScore = min(c.slowScore+slowYieldScore, pauseScore); c.slowScore == pauseScore {
				c.pausedUntil = now + pauseTime
				return ready()
			}
		}
		before = now
	}
	return true
}
