package verify

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/accelkit/accelkit/internal/collective/ranks"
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
	g.heard = make([][]hearing, len(g.threads))
	var waits []hearing
	for i, t := range g.threads {
		waits = waits[:0]
		for e := t.first; e < t.end; e++ {
			post := g.awaits[e]
			if post < 0 || g.weak[e] {
				continue
			}
			waits = append(waits, hearing{post, e})
			// The thread that starts and joins a rank's lanes is no step of its own: to
			// hear a lane is to hear its start, and to join one is to hear what it heard.
			from := g.threadOf[post]
			if l := g.threads[from].lane; l != nil && g.threadOf[g.start[l.rank]] != from {
				waits = append(waits, hearing{g.start[l.rank], e})
			}
			if t.lane == nil {
				for _, h := range g.heard[from] {
					waits = append(waits, hearing{h.post, e})
				}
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
	if len(questions) == 0 {
		return -1, nil
	}
	timeOf := func(i int) int32 { return g.time[questions[i].b] }
	byTime := make([]int, len(questions))
	for i := range byTime {
		byTime[i] = i
	}
	slices.SortFunc(byTime, func(i, j int) int { return cmp.Or(int(timeOf(i)-timeOf(j)), i-j) })

	s := g.newSweeper()
	// Many small rings are traced in one go. With few threads, there is little to save.
	if len(g.threads) > 8*clockWidth {
		s.followNeighbours()
		byTime = slices.DeleteFunc(byTime, func(i int) bool { return s.before(questions[i].a, questions[i].b) })
	}

	batchOf := slices.Repeat([]int{-1}, len(g.threads))
	var threads []int32
	var batches [][]int
	for _, i := range byTime {
		t := g.threadOf[questions[i].a]
		if batchOf[t] < 0 {
			if len(threads)%clockWidth == 0 {
				batches = append(batches, nil)
			}
			batchOf[t], threads = len(batches)-1, append(threads, t)
		}
		batches[batchOf[t]] = append(batches[batchOf[t]], i)
	}
	if err := g.admitSweeps(len(threads)); err != nil {
		return 0, err
	}
	first := -1
	for b, batch := range batches {
		s.follow(threads[b*clockWidth : min((b+1)*clockWidth, len(threads))])
		for _, i := range batch {
			if first >= 0 && timeOf(i) >= timeOf(first) {
				break
			}
			if !s.before(questions[i].a, questions[i].b) {
				first = i
			}
		}
	}
	return first, nil
}

// admitSweeps reports whether following so many threads is too much work.
func (g *graph) admitSweeps(threads int) error {
	if (threads+clockWidth-1)/clockWidth*len(g.order) > maxClockWork {
		return fmt.Errorf("%w: the order of %d events would have to be traced from %d lanes", ErrLimit, len(g.order), threads)
	}
	return nil
}

const clockWidth = 64

// clock holds, for each of the threads that a sweep follows, the first event not yet heard of.
type clock [clockWidth]event

// sweeper carries clocks along the graph's order. A nil clock has heard nothing.
type sweeper struct {
	*graph
	now        int
	neighbours bool
	column     []int8   // of each thread; -1 unless it is followed
	current    []*clock // of each thread
	// A post's clock is kept until its last wait has taken it.
	slotOf   []int32 // of each event; -1 unless something waits for it
	lastWait []event
	posted   []*clock
	free     []*clock
}

func (g *graph) newSweeper() *sweeper {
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

// follow goes back to the beginning, to follow up to clockWidth threads.
func (s *sweeper) follow(threads []int32) {
	s.rewind()
	for i, t := range threads {
		s.current[t], s.column[t] = s.clone(&clock{}), int8(i)
	}
}

// followNeighbours goes back to the beginning, to follow every thread, but only
// among the block of clockWidth that it is in. The order that it finds is real,
// but may not be all there is.
func (s *sweeper) followNeighbours() {
	s.rewind()
	s.neighbours = true
	for t := range s.current {
		s.current[t], s.column[t] = s.clone(&clock{}), int8(t%clockWidth)
	}
}

// hears reports whether the clock of one thread means anything to another.
func (s *sweeper) hears(t, other int32) bool {
	return !s.neighbours || t/clockWidth == other/clockWidth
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
	return s.hears(to, from) && s.current[to] != nil && s.current[to][s.column[from]] > a
}

func (s *sweeper) step(e event) {
	t := s.threadOf[e]
	if post := s.awaits[e]; post >= 0 && !s.weak[e] {
		slot := s.slotOf[post]
		if heard := s.posted[slot]; heard != nil {
			if own := s.current[t]; own == nil {
				s.current[t] = s.clone(heard)
			} else if s.hears(t, s.threadOf[post]) {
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
	all := ranks.All(len(g.start))
	leavers := slices.SortedFunc(slices.Values(all), func(a, b int) int { return int(g.time[g.finish[a]] - g.time[g.finish[b]]) })
	if err := g.admitSweeps(len(all)); err != nil {
		return nil, err
	}
	s := g.newSweeper()
	for arrivals := range slices.Chunk(all, clockWidth) {
		var threads []int32
		for _, rank := range arrivals {
			threads = append(threads, g.threadOf[g.start[rank]])
		}
		s.follow(threads)
		for _, leaver := range leavers {
			for _, rank := range arrivals {
				if !s.before(g.start[rank], g.finish[leaver]) {
					f := fault(WrongResult, nil, "rank %d can leave the barrier before rank %d has reached it", leaver, rank)
					f.Ranks = []int{leaver}
					return f, nil
				}
			}
		}
	}
	return nil, nil
}
