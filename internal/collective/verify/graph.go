package verify

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// event is one round of one task, or the beginning or end of a thread. The
// events of a thread are consecutive numbers.
type event int32

const (
	noEvent event = -1
	never   event = -2 // what a dangling wait waits for

	allRounds = math.MaxInt64
)

// thread is a lane unrolled, between an event that begins it and one that ends it.
// A rank with several lanes has one thread more, which starts them and joins them.
type thread struct {
	// lane is nil for the thread that starts and joins the others.
	lane       *lane // nil for that one
	first, end event
}

// graph is the order that lanes and waits impose on events.
type graph struct {
	*matching
	// folded means that some lane has more rounds than are unrolled here.
	folded   bool
	threads  []thread
	threadOf []int32
	// awaits has the event that each event waits for, besides the one before it in its thread.
	awaits []event
	// weak marks the waits that are only backpressure.
	weak []bool
	// start and finish are where each rank begins and ends its plan.
	start, finish []event

	// order is one interleaving, up to where nothing more can run. time is each event's index in it, or
	// -1, and stuck is the event where each thread stopped.
	order []event
	time  []int32
	stuck []event

	syncEdges [][]syncEdge // into each thread; see order.go
}

// newGraph unrolls each lane for at most the given number of rounds, and finds one interleaving.
func newGraph(w *matching, rounds int64) *graph {
	ranks := len(w.p.Plans)
	g := &graph{matching: w, start: make([]event, ranks), finish: make([]event, ranks)}
	var events event
	add := func(l *lane, n int) thread {
		g.threads = append(g.threads, thread{l, events, events + event(n) + 2})
		events += event(n) + 2
		return g.threads[len(g.threads)-1]
	}
	for i := range w.lanes {
		l := &w.lanes[i]
		g.folded = g.folded || l.Rounds > rounds
		t := add(l, len(l.Tasks)*int(min(l.Rounds, rounds)))
		g.start[l.rank], g.finish[l.rank] = t.first, t.end-1
	}
	for rank, plan := range w.p.Plans {
		if len(plan.Lanes) != 1 {
			t := add(nil, len(plan.Lanes))
			g.start[rank], g.finish[rank] = t.first, t.end-1
		}
	}

	g.threadOf, g.weak = make([]int32, events), make([]bool, events)
	g.awaits = slices.Repeat([]event{noEvent}, int(events))
	for i, t := range g.threads {
		for e := t.first; e < t.end; e++ {
			g.threadOf[e] = int32(i)
		}
		if t.lane != nil {
			g.link(t)
		}
	}
	g.run()
	return g
}

// link records what a lane's events wait for.
func (g *graph) link(t thread) {
	l := t.lane
	if start := g.start[l.rank]; start != t.first {
		g.awaits[t.first] = start
		g.awaits[start+1+event(l.index)] = t.end - 1
	}
	for i := range l.Tasks {
		if l.Tasks[i].Kind != schedule.Wait {
			continue
		}
		post := g.posts[l.base+i]
		weak := g.p.Backpressure != nil && g.p.Backpressure(l.ref(i))
		for round, e := 0, t.first+1+event(i); e < t.end-1; round, e = round+1, e+event(len(l.Tasks)) {
			g.awaits[e], g.weak[e] = never, weak
			if post.lane >= 0 {
				other := g.threads[post.lane]
				g.awaits[e] = other.first + 1 + event(round*len(other.lane.Tasks)) + event(post.task)
			}
		}
	}
}

// ref returns the task of an event, unless it begins or ends a thread.
func (g *graph) ref(e event) (r Ref, ok bool) {
	t := &g.threads[g.threadOf[e]]
	if t.lane == nil || e == t.first || e == t.end-1 {
		return Ref{}, false
	}
	i, n := uint32(e-t.first-1), uint32(len(t.lane.Tasks))
	return Ref{t.lane.rank, t.lane.index, int(i % n), int64(i / n)}, true
}

// run fills in order, time and stuck. It advances each thread until it blocks, and resumes it once its post has happened.
func (g *graph) run() {
	g.order = make([]event, 0, len(g.awaits))
	g.time = slices.Repeat([]int32{-1}, len(g.awaits))
	g.stuck = make([]event, len(g.threads))
	waiter := slices.Repeat([]int32{-1}, len(g.awaits)) // the first thread that waits for each event
	next := make([]int32, len(g.threads))               // and the next that waits for the same
	ready := make([]int32, len(g.threads))
	for i, t := range g.threads {
		g.stuck[i], ready[i] = t.first, int32(i)
	}
	for ; len(ready) > 0; ready = ready[1:] {
		i := ready[0]
		e := g.stuck[i]
		for ; e < g.threads[i].end; e++ {
			post := g.awaits[e]
			if post == never {
				break
			}
			if post != noEvent && g.time[post] < 0 {
				next[i], waiter[post] = waiter[post], i
				break
			}
			g.time[e] = int32(len(g.order))
			g.order = append(g.order, e)
			for s := waiter[e]; s >= 0; s = next[s] {
				ready = append(ready, s)
			}
		}
		g.stuck[i] = e
	}
}

// shownWaits is how many waits of a cycle a finding lists.
const shownWaits = 8

// checkProgress finds a deadlock, and follows it from one stuck lane to its cause.
func (g *graph) checkProgress() *Finding {
	var stuck []int32
	for i, t := range g.threads {
		if t.lane != nil && g.stuck[i] < t.end {
			stuck = append(stuck, int32(i))
		}
	}
	if len(stuck) == 0 {
		return nil
	}
	name := g.p.Names().Task
	count := fmt.Sprintf("%d of %d lanes cannot finish", len(stuck), len(g.lanes))

	var path []Ref
	seen := map[int32]int{}
	for i := stuck[0]; ; {
		if at, ok := seen[i]; ok {
			path = path[at:]
			break
		}
		seen[i] = len(path)
		wait, _ := g.ref(g.stuck[i])
		post := g.awaits[g.stuck[i]]
		if post == never {
			return fault(Deadlock, []Ref{wait}, "%s: nothing ever signals %s", count, name(wait))
		}
		path = append(path, wait)
		i = g.threadOf[post]
	}

	var hops []string
	for _, wait := range path[:min(len(path), shownWaits)] {
		hops = append(hops, name(wait))
	}
	if more := len(path) - len(hops); more > 0 {
		hops = append(hops, fmt.Sprintf("%d more", more))
	}
	return fault(Deadlock, path, "%s; the cycle: %s -> back to the first", count, strings.Join(hops, " -> "))
}
