package cmdqueue

import (
	"sync"
	"sync/atomic"
)

// Signal is a condition variable for conditions that are made of atomic variables,
// so that they can be changed and polled with no lock. The zero Signal is ready for use.
type Signal struct {
	// wanted is set before a sleeper tests its condition, and read after a waker has
	// changed it. So either the sleeper sees the change, or the waker sees the sleeper.
	wanted atomic.Bool
	mu     sync.Mutex
	cond   sync.Cond
}

// Sleep returns once ready is true. Whoever makes it true must then call Wake.
func (s *Signal) Sleep(ready func() bool) {
	if ready() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cond.L == nil {
		s.cond.L = &s.mu
	}
	for s.wanted.Store(true); !ready(); s.wanted.Store(true) {
		s.cond.Wait()
	}
}

// Wake makes every sleeper test its condition again. With no sleeper it costs one atomic load.
func (s *Signal) Wake() {
	if !s.wanted.Load() {
		return
	}
	s.mu.Lock() // so that no sleeper is between its test and its sleep
	s.wanted.Store(false)
	s.mu.Unlock()
	s.cond.Broadcast()
}
