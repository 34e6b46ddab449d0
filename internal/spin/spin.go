// Package spin waits briefly without sleeping. Going to sleep and being woken
// costs some 40 µs, where the answer from a busy peer comes in under one.
package spin

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// Budget is about what a sleep and a wake-up cost, so spinning for it at
	// most doubles the price of any wait.
	Budget = 50 * time.Microsecond

	// A yield this slow means that others want the core. Spinning then only loses
	// a time slice at every turn, where a sleeper would be woken ahead of them.
	slowYield = time.Millisecond
	restTime  = 50 * time.Millisecond

	// A yield takes longer than a round trip, and one to the Go scheduler wakes an
	// idle thread that takes a core from the peer. Whoever spins alone puts it off.
	aloneTime = 2 * time.Microsecond

	// looks is how often to test between yields when the peer may be on another core.
	looks = 48
)

var (
	epoch     = time.Now()
	restUntil atomic.Int64 // since epoch
	spinners  atomic.Int32 // goroutines in Until
	oneCore   = runtime.NumCPU() == 1
)

// Until reports whether ready became true within [Budget]. If not, the caller
// should sleep. It yields to other goroutines and to other processes as it goes.
func Until(ready func() bool) bool { return until(ready, true) }

// UntilLocked is [Until] for a goroutine that is locked to its thread, where
// yielding to the Go scheduler would cost two thread switches.
func UntilLocked(ready func() bool) bool { return until(ready, false) }

func until(ready func() bool, gosched bool) bool {
	if look(ready) {
		return true
	}
	start := time.Since(epoch)
	if start < time.Duration(restUntil.Load()) {
		return false
	}
	if gosched {
		spinners.Add(1)
		defer spinners.Add(-1)
	}
	for before := start; before-start < Budget; {
		if oneCore || spinners.Load() > 1 || before-start > aloneTime {
			if gosched {
				runtime.Gosched()
				if ready() {
					return true
				}
			}
			yieldThread()
		}
		now := time.Since(epoch)
		if now-before > slowYield {
			restUntil.Store(int64(now + restTime))
		}
		if look(ready) {
			return true
		}
		before = now
	}
	return false
}

func look(ready func() bool) bool {
	if oneCore {
		return ready()
	}
	for range looks {
		if ready() {
			return true
		}
	}
	return false
}
