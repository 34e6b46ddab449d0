package verify

import (
	"slices"

	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// access is one operand of one event: the bytes of a store from lo up to hi.
type access struct {
	lo, hi int64
	// reach is where the operand's data would end after its last round, if scratch advanced by a stride
	// each round as Input and Output do.
	reach  int64
	event  event
	buffer int32
	cell   int32 // the first that it covers
	write  bool
	// first means that it is in round 0.
	first bool
}

// store is one allocation, which two buffers share when they are in place. It is cut into cells
// wherever an access begins or ends.
type store struct {
	accesses []int32 // in order of time
	cuts     []int64 // cell i is from cuts[i] up to cuts[i+1]
}

// memory lists every access that a graph makes to a layout.
type memory struct {
	*graph
	*layout
	p *Program
	// accesses is in order of time, each event's reads before its writes.
	accesses []access
	stores   []store
	budget   budget
}

func newMemory(g *graph, l *layout) *memory {
	m := &memory{graph: g, layout: l, p: g.p, stores: make([]store, len(l.buffers))}
	operands := 0
	for _, t := range g.threads {
		if t.lane != nil && len(t.lane.Tasks) > 0 {
			rounds := int(t.end-t.first-2) / len(t.lane.Tasks)
			for i := range t.lane.Tasks {
				operands += rounds * (len(t.lane.Tasks[i].Src) + len(t.lane.Tasks[i].Dst))
			}
		}
	}
	m.accesses = make([]access, 0, operands)
	for _, e := range g.order {
		if g.awaits[e] != noEvent {
			continue
		}
		if r, ok := g.ref(e); ok {
			m.record(e, r)
		}
	}

	counts := make([]int, len(m.stores))
	for i := range m.accesses {
		counts[m.storeOf(&m.accesses[i])]++
	}
	indices := make([]int32, len(m.accesses))
	for i, count := range counts {
		m.stores[i].accesses, indices = indices[:0:count], indices[count:]
	}
	for i := range m.accesses {
		s := &m.stores[m.storeOf(&m.accesses[i])]
		s.accesses = append(s.accesses, int32(i))
	}
	m.cut()
	return m
}

func (m *memory) storeOf(a *access) int32 { return m.buffers[a.buffer].store }

// record appends the accesses of an event.
func (m *memory) record(e event, r Ref) {
	plan, t := &m.p.Plans[r.Rank], m.p.task(r)
	size := plan.Bytes(t, r.Round)
	if len(t.Dst) == 0 || size == 0 {
		return
	}
	extent := min(t.Extent, plan.Lanes[r.Lane].Rounds*plan.Stride)
	locate := func(s schedule.Place, write bool) access {
		i := m.indexOf(s)
		lo := m.buffers[i].base + plan.Offset(s, r.Round)
		return access{lo: lo, hi: lo + size, reach: lo + extent, event: e, buffer: int32(i), write: write, first: r.Round == 0}
	}

	begin := len(m.accesses)
	for _, s := range t.Src {
		m.accesses = append(m.accesses, locate(s, false))
	}
	src := m.accesses[begin]
	for _, s := range t.Dst {
		dst := locate(s, true)
		if t.Kind != schedule.Copy || dst.lo != src.lo || m.storeOf(&dst) != m.storeOf(&src) {
			m.accesses = append(m.accesses, dst)
		}
	}
	if len(m.accesses) == begin+len(t.Src) { // a copy onto itself
		m.accesses = m.accesses[:begin]
	}
}

// cut divides the stores into cells.
func (m *memory) cut() {
	for _, b := range m.buffers {
		if b.name.Buffer != schedule.Scratch && b.size > 0 {
			s := &m.stores[b.store]
			s.cuts = append(s.cuts, b.base, b.base+b.size)
		}
	}
	var cuts []int64
	for i := range m.stores {
		s := &m.stores[i]
		cuts = append(cuts[:0], s.cuts...)
		for _, a := range s.accesses {
			cuts = append(cuts, m.accesses[a].lo, m.accesses[a].hi)
		}
		slices.Sort(cuts)
		s.cuts = slices.Clone(slices.Compact(cuts))
		for _, a := range s.accesses {
			m.accesses[a].cell = s.cellAt(m.accesses[a].lo)
		}
	}
}

// cellAt returns the cell that contains a byte.
func (s *store) cellAt(at int64) int32 {
	i, exact := slices.BinarySearch(s.cuts, at)
	if !exact {
		i--
	}
	return int32(i)
}

// rangeName names the bytes of a store from lo up to hi, as a part of one of its buffers.
func (m *memory) rangeName(buffer int, lo, hi int64) string {
	b := m.buffers[buffer]
	b.name.Offset = lo - b.base
	return m.p.Names().Range(b.name, hi-lo)
}
