package verify

import (
	"fmt"
	"slices"
)

// checkSweepCost returns an [ErrLimit] if following this many threads is too much work.
func (g *graph) checkSweepCost(threads int) error {
	if (threads+vectorWidth-1)/vectorWidth*len(g.order) > maxSweepWork {
		return fmt.Errorf("%w: the order of %d events would have to be traced from %d lanes", ErrLimit, len(g.order), threads)
	}
	return nil
}

// vectorWidth is how many threads one sweep follows.
const vectorWidth = 64

// vectorClock has, for each thread that a sweep follows, its first event that is not known to have happened.
type vectorClock [vectorWidth]event

// sweeper propagates vector clocks along the graph's order. A nil vector clock knows of no event.
type sweeper struct {
	*graph
	now        int
	neighbours bool
	column     []int8         // of each thread; -1 unless it is followed
	current    []*vectorClock // of each thread
	// A post's vector clock is kept until its last wait has merged it.
	slotOf   []int32 // of each event; -1 unless something waits for it
	lastWait []event
	posted   []*vectorClock
	free     []*vectorClock
}

func (g *graph) newSweeper() *sweeper {
	s := &sweeper{graph: g, column: make([]int8, len(g.threads)), current: make([]*vectorClock, len(g.threads))}
	s.slotOf = slices.Repeat([]int32{-1}, len(g.awaits))
	for _, e := range g.order {
		if post := g.awaits[e]; post >= 0 && !g.weak[e] {
			if s.slotOf[post] < 0 {
				s.slotOf[post] = int32(len(s.lastWait))
				s.lastWait = append(s.lastWait, e)
			}
			s.lastWait[s.slotOf[post]] = e
		}
	}
	s.posted = make([]*vectorClock, len(s.lastWait))
	return s
}

func (s *sweeper) rewind() {
	s.now, s.neighbours = 0, false
	clear(s.posted)
	for t, c := range s.current {
		if c != nil {
			s.free = append(s.free, c)
		}
		s.current[t], s.column[t] = nil, -1
	}
}

// follow restarts the sweep, to follow up to vectorWidth threads.
func (s *sweeper) follow(threads []int32) {
	s.rewind()
	for i, t := range threads {
		s.current[t], s.column[t] = s.clone(&vectorClock{}), int8(i)
	}
}

// followNeighbours restarts the sweep, to follow every thread, but only within its own block of
// vectorWidth threads. Any order that it finds is real, but it may miss some.
func (s *sweeper) followNeighbours() {
	s.rewind()
	s.neighbours = true
	for t := range s.current {
		s.current[t], s.column[t] = s.clone(&vectorClock{}), int8(t%vectorWidth)
	}
}

// sameColumns reports whether the vector clocks of two threads follow the same threads, and so can be merged.
func (s *sweeper) sameColumns(t, other int32) bool {
	return !s.neighbours || t/vectorWidth == other/vectorWidth
}

// before reports whether a, in a followed thread, happens before b. Successive calls must have b in the graph's order.
func (s *sweeper) before(a, b event) bool {
	for ; s.now <= int(s.time[b]); s.now++ {
		s.step(s.order[s.now])
	}
	from, to := s.threadOf[a], s.threadOf[b]
	if from == to {
		return a <= b
	}
	return s.sameColumns(to, from) && s.current[to] != nil && s.current[to][s.column[from]] > a
}

func (s *sweeper) step(e event) {
	t := s.threadOf[e]
	if post := s.awaits[e]; post >= 0 && !s.weak[e] {
		slot := s.slotOf[post]
		if posted := s.posted[slot]; posted != nil {
			if own := s.current[t]; own == nil {
				s.current[t] = s.clone(posted)
			} else if s.sameColumns(t, s.threadOf[post]) {
				for i := range own {
					own[i] = max(own[i], posted[i])
				}
			}
			if s.lastWait[slot] == e {
				s.free = append(s.free, posted)
			}
		}
	}
	if slot := s.slotOf[e]; slot >= 0 && s.current[t] != nil {
		if column := s.column[t]; column >= 0 {
			s.current[t][column] = e + 1
		}
		s.posted[slot] = s.clone(s.current[t])
	}
}

func (s *sweeper) clone(c *vectorClock) *vectorClock {
	if len(s.free) == 0 {
		return new(*c)
	}
	clone := s.free[len(s.free)-1]
	s.free = s.free[:len(s.free)-1]
	*clone = *c
	return clone
}
