package verify

// Step is a task in the first round of a program, as a drawing needs it.
type Step struct {
	Ref
	// Post is the index of the step that a wait waits for, or -1.
	Post int
	// Stuck means that a deadlock keeps the step from running.
	Stuck bool
}

// Timeline returns every task of a program that is not malformed. Each comes
// after the one before it in its lane and, unless it is stuck, after its post.
func (p *Program) Timeline() []Step {
	g := newGraph(match(p), 1)
	events := g.order
	for i, t := range g.threads {
		for e := g.stuck[i]; e < t.end; e++ {
			events = append(events, e)
		}
	}
	var steps []Step
	index := map[event]int{}
	for _, e := range events {
		if r, ok := g.ref(e); ok {
			index[e] = len(steps)
			steps = append(steps, Step{Ref: r, Post: -1, Stuck: g.time[e] < 0})
		}
	}
	for e, i := range index {
		if post := g.awaits[e]; post >= 0 {
			steps[i].Post = index[post]
		}
	}
	return steps
}

// Finishes reports whether a program that is not malformed is free of deadlock.
func (p *Program) Finishes() bool {
	g := newGraph(match(p), 1)
	return len(g.order) == len(g.awaits)
}
