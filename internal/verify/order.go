package verify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
)

// This file answers whether one event comes before another in every interleaving.
//
// Vector clocks would, but with thousands of lanes they are too large. Nearly
// every question is settled by a single wait, which an index finds. Clocks are
// computed only for the threads that the remaining questions start from, a few
// threads at a time.

// hearing says that a thread knows, by event at, that another has reached post.
type hearing struct{ post, at event }

// indexWaits sorts each thread's waits by their post, and so by the post's thread.
func (g *graph) indexWaits() {
	if g.heard != nil {
		return
	}
	g.heard = make([][]hearing, len(g.threads))
	var waits []hearing
	for i, t := range g.threads {
		waits = waits[:0]
		for e := t.first; e < t.end; e++ {
			if g.awaits[e] >= 0 && !g.weak[e] {
				waits = append(waits, hearing{g.awaits[e], e})
			}
		}
		slices.SortFunc(waits, func(a, b hearing) int { return int(a.post - b.post) })
		// To hear of a post is to hear of those before it.
		for j := len(waits) - 2; j >= 0; j-- {
			if g.threadOf[waits[j].post] == g.threadOf[waits[j+1].post] {
				waits[j].at = min(waits[j].at, waits[j+1].at)
			}
		}
		g.heard[i] = slices.Clone(waits)
	}
}

// plainlyBefore reports whether b follows a in one thread, or through one wait.
func (g *graph) plainlyBefore(a, b event) bool {
	from, to := g.threadOf[a], g.threadOf[b]
	if from == to {
		return a <= b
	}
	heard := g.heard[to]
	i := sort.Search(len(heard), func(i int) bool { return heard[i].post >= a })
	return i < len(heard) && heard[i].post < g.threads[from].end && heard[i].at <= b
}

// question asks whether a comes before b.
type question struct{ a, b event }

// firstUnordered returns the index of a question whose answer is no, the one with
// the earliest b, or -1.
func (g *graph) firstUnordered(questions []question) (int, error) {
	byThread := map[int32][]int32{}
	for i, q := range questions {
		byThread[g.threadOf[q.a]] = append(byThread[g.threadOf[q.a]], int32(i))
	}
	s, err := g.newSweeper(len(byThread))
	if err != nil {
		return 0, err
	}
	timeOf := func(i int32) int32 { return g.time[questions[i].b] }
	first := int32(-1)
	for threads := range slices.Chunk(slices.Sorted(maps.Keys(byThread)), clockWidth) {
		var batch []int32
		for _, t := range threads {
			batch = append(batch, byThread[t]...)
		}
		slices.SortFunc(batch, func(i, j int32) int { return cmp.Or(int(timeOf(i)-timeOf(j)), int(i-j)) })
		s.restart(threads)
		for _, i := range batch {
			if first >= 0 && timeOf(i) >= timeOf(first) {
				break
			}
			if !s.before(questions[i].a, questions[i].b) {
				first = i
			}
		}
	}
	return int(first), nil
}

const clockWidth = 64

// clock holds, for each of the threads that a sweep follows, the first event not yet heard of.
type clock [clockWidth]event

// sweeper carries clocks along the graph's order. A nil clock has heard nothing.
type sweeper struct {
	*graph
	now     int
	column  []int8   // of each thread; -1 unless it is followed
	current []*clock // of each thread
	// A post's clock is kept until its last wait has taken it.
	slotOf   []int32 // of each event; -1 unless something waits for it
	lastWait []event
	posted   []*clock
	free     []*clock
}

// newSweeper prepares to follow so many threads in all.
func (g *graph) newSweeper(threads int) (*sweeper, error) {
	if threads == 0 {
		return nil, nil
	}
	if (threads+clockWidth-1)/clockWidth*len(g.order) > maxClockWork {
		return nil, fmt.Errorf("%w: the order of %d events would have to be traced from %d lanes", ErrLimit, len(g.order), threads)
	}
	s := &sweeper{graph: g, column: make([]int8, len(g.threads)), current: make([]*clock, len(g.threads))}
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
	s.posted = make([]*clock, len(s.lastWait))
	return s, nil
}

// restart goes back to the beginning, to follow up to clockWidth threads.
func (s *sweeper) restart(threads []int32) {
	s.now = 0
	clear(s.posted)
	for t, c := range s.current {
		if c != nil {
			s.free = append(s.free, c)
		}
		s.current[t], s.column[t] = nil, -1
	}
	for i, t := range threads {
		s.current[t], s.column[t] = s.clone(&clock{}), int8(i)
	}
}

// before reports whether a, in a followed thread, comes before b. From one call
// to the next, b must not go back in time.
func (s *sweeper) before(a, b event) bool {
	for ; s.now <= int(s.time[b]); s.now++ {
		s.step(s.order[s.now])
	}
	from, to := s.threadOf[a], s.threadOf[b]
	if from == to {
		return a <= b
	}
	return s.current[to] != nil && s.current[to][s.column[from]] > a
}

func (s *sweeper) step(e event) {
	t := s.threadOf[e]
	if post := s.awaits[e]; post >= 0 && !s.weak[e] {
		slot := s.slotOf[post]
		if heard := s.posted[slot]; heard != nil {
			if own := s.current[t]; own == nil {
				s.current[t] = s.clone(heard)
			} else {
				for i := range own {
					own[i] = max(own[i], heard[i])
				}
			}
			if s.lastWait[slot] == e {
				s.free = append(s.free, heard)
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

func (s *sweeper) clone(c *clock) *clock {
	if len(s.free) == 0 {
		return new(*c)
	}
	clone := s.free[len(s.free)-1]
	s.free = s.free[:len(s.free)-1]
	*clone = *c
	return clone
}

// checkBarrier finds a rank that can finish before another has begun.
func (g *graph) checkBarrier() (*Finding, error) {
	ranks := make([]int, len(g.start))
	for rank := range ranks {
		ranks[rank] = rank
	}
	leavers := slices.SortedFunc(slices.Values(ranks), func(a, b int) int { return int(g.time[g.finish[a]] - g.time[g.finish[b]]) })
	s, err := g.newSweeper(len(ranks))
	if err != nil {
		return nil, err
	}
	for arrivals := range slices.Chunk(ranks, clockWidth) {
		var threads []int32
		for _, rank := range arrivals {
			threads = append(threads, g.threadOf[g.start[rank]])
		}
		s.restart(threads)
		for _, leaver := range leavers {
			for _, rank := range arrivals {
				if !s.before(g.start[rank], g.finish[leaver]) {
					return fault(WrongResult, nil, "rank %d can leave the barrier before rank %d has reached it", leaver, rank), nil
				}
			}
		}
	}
	return nil, nil
}
