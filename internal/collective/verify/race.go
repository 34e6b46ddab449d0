package verify

import "github.com/accelkit/accelkit/internal/collective/schedule"

// In a conflict these stand for the owner of the memory, who may use it before
// its rank has begun the operation and after it has finished.
const (
	beforeStart = -1
	afterFinish = -2
)

// conflict is two accesses, by index, that must come in this order.
type conflict struct{ earlier, later int32 }

// raceFinder keeps the conflicts that no single wait orders, to be traced together.
type raceFinder struct {
	*memory
	queries   []orderQuery
	conflicts []conflict
	// comparedWith has, for each access, the last access that was compared with it.
	comparedWith []int32
	cells        []history
}

// history is the accesses to a cell that later ones must follow: the last write
// and the reads since. Those before that write have been shown to precede it.
type history struct {
	write int32
	reads []int32
}

// checkRaces finds two conflicting accesses that nothing orders.
func (m *memory) checkRaces() (*Finding, error) {
	r := raceFinder{memory: m, comparedWith: make([]int32, len(m.accesses))}
	for i := range m.stores {
		if f, err := r.scan(&m.stores[i]); f != nil || err != nil {
			return f, err
		}
	}
	i, err := m.firstUnordered(r.queries)
	if i < 0 || err != nil {
		return nil, err
	}
	if c := r.conflicts[i]; c.later != afterFinish || !m.folded {
		return r.report(c), nil
	}
	// The rounds that are not unrolled may yet come between the access and the finish.
	if ref, _ := m.ref(r.queries[i].a); m.runsToTheEnd(ref) {
		return r.report(r.conflicts[i]), nil
	}
	return nil, errIrregular
}

// runsToTheEnd reports whether a task still moves something in its lane's last round.
func (m *memory) runsToTheEnd(r Ref) bool {
	plan := &m.p.Plans[r.Rank]
	return plan.Bytes(m.p.task(r), plan.Lanes[r.Lane].Rounds-1) > 0
}

// scan collects the conflicts in one store. It reports a task that conflicts with itself.
func (r *raceFinder) scan(s *store) (*Finding, error) {
	for len(r.cells) < len(s.cuts) {
		r.cells = append(r.cells, history{})
	}
	for c := range s.cuts {
		r.cells[c] = history{-1, r.cells[c].reads[:0]}
	}
	for _, i := range s.accesses {
		a := &r.accesses[i]
		r.requireOwnerActive(i)
		for c := a.cell; s.cuts[c] < a.hi; c++ {
			r.budget.visits++
			h := &r.cells[c]
			if h.write >= 0 && !r.require(h.write, i) {
				return r.report(conflict{h.write, i}), nil
			}
			if !a.write {
				if len(h.reads) == cap(h.reads) {
					r.budget.kept += len(h.reads) / 4 // they are small
				}
				h.reads = append(h.reads, i)
				continue
			}
			for _, read := range h.reads {
				if !r.require(read, i) {
					return r.report(conflict{read, i}), nil
				}
			}
			h.write, h.reads = i, h.reads[:0]
		}
		if err := r.budget.check(); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// require notes that one access must precede another. It reports false for
// operands of one task that overlap without being the same.
func (r *raceFinder) require(earlier, later int32) bool {
	if r.comparedWith[earlier] == later {
		return true
	}
	r.comparedWith[earlier] = later
	a, b := &r.accesses[earlier], &r.accesses[later]
	if a.event == b.event {
		return a.lo == b.lo
	}
	r.query(orderQuery{a.event, b.event}, conflict{earlier, later})
	return true
}

// requireOwnerActive notes that an access to another rank's memory must come after that rank's start, and before its finish.
func (r *raceFinder) requireOwnerActive(i int32) {
	a := &r.accesses[i]
	owner := r.buffers[a.buffer].name
	if r.threads[r.threadOf[a.event]].lane.rank == owner.Rank {
		return
	}
	r.query(orderQuery{r.start[owner.Rank], a.event}, conflict{beforeStart, i})
	if a.write || owner.Buffer != schedule.Scratch || !r.p.Plans[owner.Rank].SkipsFinalWait {
		r.query(orderQuery{a.event, r.finish[owner.Rank]}, conflict{i, afterFinish})
	}
}

// query keeps a conflict for the sweep, unless a single wait orders it.
func (r *raceFinder) query(q orderQuery, c conflict) {
	if !r.directlyBefore(q.a, q.b) {
		r.queries, r.conflicts = append(r.queries, q), append(r.conflicts, c)
		r.budget.kept++
	}
}

func (r *raceFinder) report(c conflict) *Finding {
	name := r.p.Names().Task
	if c.earlier == beforeStart || c.later == afterFinish {
		a, when := r.accesses[max(c.earlier, c.later)], "before that rank has begun"
		if c.later == afterFinish {
			when = "after that rank has finished"
		}
		ref, _ := r.ref(a.event)
		return fault(Race, []Ref{ref}, "%s %s %s, possibly %s", name(ref), verb(a.write), r.rangeName(int(a.buffer), a.lo, a.hi), when)
	}
	a, b := r.accesses[c.earlier], r.accesses[c.later]
	first, _ := r.ref(a.event)
	second, _ := r.ref(b.event)
	overlap := r.rangeName(int(a.buffer), max(a.lo, b.lo), min(a.hi, b.hi))
	if a.event == b.event {
		return fault(Race, []Ref{first}, "the operands of %s overlap, at %s, without being the same", name(first), overlap)
	}
	return fault(Race, []Ref{first, second}, "%s %s %s and %s %s it, in either order", name(first), verb(a.write), overlap, name(second), verb(b.write))
}
