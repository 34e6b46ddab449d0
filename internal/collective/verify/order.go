package verify

import (
	"cmp"
	"slices"
	"sort"
)

// This file decides whether one event happens before another in every interleaving.
//
// Full vector clocks would answer that, but with thousands of lanes they are too large.
// Nearly every query is settled by a single wait, which an index finds. Vector clocks
// are computed only for the threads that the remaining queries start from, a few
// threads at a time: see vectorclock.go.

// syncEdge says that the event post, in another thread, happens before the event at.
type syncEdge struct{ post, at event }

// indexWaits fills in syncEdges. Each thread's edges are sorted by their post, and so by the post's thread.
func (g *graph) indexWaits() {
	g.syncEdges = make([][]syncEdge, len(g.threads))
	var waits []syncEdge
	for i, t := range g.threads {
		waits = waits[:0]
		for e := t.first; e < t.end; e++ {
			post := g.awaits[e]
			if post < 0 || g.weak[e] {
				continue
			}
			waits = append(waits, syncEdge{post, e})
			// The thread that starts and joins a rank's lanes does not count as a hop. A wait
			// for a lane also follows its rank's start, and a join inherits the lane's edges.
			from := g.threadOf[post]
			if l := g.threads[from].lane; l != nil && g.threadOf[g.start[l.rank]] != from {
				waits = append(waits, syncEdge{g.start[l.rank], e})
			}
			if t.lane == nil {
				for _, h := range g.syncEdges[from] {
					waits = append(waits, syncEdge{h.post, e})
				}
			}
		}
		slices.SortFunc(waits, func(a, b syncEdge) int { return int(a.post - b.post) })
		// An event that follows a post also follows the earlier posts of that thread.
		for j := len(waits) - 2; j >= 0; j-- {
			if g.threadOf[waits[j].post] == g.threadOf[waits[j+1].post] {
				waits[j].at = min(waits[j].at, waits[j+1].at)
			}
		}
		g.syncEdges[i] = slices.Clone(waits)
	}
}

// directlyBefore reports whether b follows a in one thread, or through a single wait.
func (g *graph) directlyBefore(a, b event) bool {
	from, to := g.threadOf[a], g.threadOf[b]
	if from == to {
		return a <= b
	}
	edges := g.syncEdges[to]
	i := sort.Search(len(edges), func(i int) bool { return edges[i].post >= a })
	return i < len(edges) && edges[i].post < g.threads[from].end && edges[i].at <= b
}

// orderQuery asks whether a happens before b.
type orderQuery struct{ a, b event }

// firstUnordered returns the index of the query with the earliest b among those whose answer is no, or -1 if there is none.
func (g *graph) firstUnordered(queries []orderQuery) (int, error) {
	if len(queries) == 0 {
		return -1, nil
	}
	timeOf := func(i int) int32 { return g.time[queries[i].b] }
	byTime := make([]int, len(queries))
	for i := range byTime {
		byTime[i] = i
	}
	slices.SortFunc(byTime, func(i, j int) int { return cmp.Or(int(timeOf(i)-timeOf(j)), i-j) })

	s := g.newSweeper()
	// One sweep within blocks settles the queries of many small rings. With few threads, there is little to save.
	if len(g.threads) > 8*vectorWidth {
		s.followNeighbours()
		byTime = slices.DeleteFunc(byTime, func(i int) bool { return s.before(queries[i].a, queries[i].b) })
	}

	batchOf := slices.Repeat([]int{-1}, len(g.threads))
	var threads []int32
	var batches [][]int
	for _, i := range byTime {
		t := g.threadOf[queries[i].a]
		if batchOf[t] < 0 {
			if len(threads)%vectorWidth == 0 {
				batches = append(batches, nil)
			}
			batchOf[t], threads = len(batches)-1, append(threads, t)
		}
		batches[batchOf[t]] = append(batches[batchOf[t]], i)
	}
	if err := g.checkSweepCost(len(threads)); err != nil {
		return 0, err
	}
	first := -1
	for b, batch := range batches {
		s.follow(threads[b*vectorWidth : min((b+1)*vectorWidth, len(threads))])
		for _, i := range batch {
			if first >= 0 && timeOf(i) >= timeOf(first) {
				break
			}
			if !s.before(queries[i].a, queries[i].b) {
				first = i
			}
		}
	}
	return first, nil
}
