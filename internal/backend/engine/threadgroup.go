package engine

import (
	"sync"
	"time"
)

// peerGrace is how long Close waits for a call that only other ranks can end.
const peerGrace = 500 * time.Millisecond

// threadGroup is a sync.WaitGroup that can give up on threads which wait for other ranks inside a library.
type threadGroup struct {
	mu      sync.Mutex
	running int
	waiting int           // how many of those are in awaitPeers
	changed chan struct{} // nil unless Wait sleeps
}

func (g *threadGroup) update(count *int, change int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	*count += change
	if g.changed != nil {
		close(g.changed)
		g.changed = nil
	}
}

func (g *threadGroup) Add(n int) { g.update(&g.running, n) }
func (g *threadGroup) Done()     { g.update(&g.running, -1) }

func (g *threadGroup) Go(work func()) {
	g.Add(1)
	go func() {
		defer g.Done()
		work()
	}()
}

// awaitPeers runs a call that nothing on this rank can interrupt, on one of the group's threads.
// By the time that it returns, the device may have destroyed all its objects.
func (g *threadGroup) awaitPeers(call func()) {
	g.update(&g.waiting, 1)
	defer g.update(&g.waiting, -1)
	call()
}

// Wait returns true when all threads have ended, or false once only those in awaitPeers have been left for peerGrace.
func (g *threadGroup) Wait() bool {
	for {
		changed := make(chan struct{})
		g.mu.Lock()
		running, waiting := g.running, g.waiting
		g.changed = changed
		g.mu.Unlock()

		var giveUp <-chan time.Time
		switch running {
		case 0:
			return true
		case waiting:
			giveUp = time.After(peerGrace)
		}
		select {
		case <-changed:
		case <-giveUp:
			return false
		}
	}
}
