package schedule

import (
	"cmp"
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/ranks"
)

// hierarchy arranges the ranks in groups within groups, for the operations without a root.
//
// In every group, each member owns an equal range of the vector. Reducing goes outwards: each member
// of a group combines its range from the members that own it in each subgroup. Gathering retraces
// those steps inwards. One group of all ranks gives Direct or Ring, halves within halves give
// HalvingDoubling, and servers within pods give Hierarchical. Subgroups need not be equal, but when
// they are, a rank communicates with exactly one member of each.
type hierarchy struct {
	top *group
	// depth is the most groups that a rank is in, and ring the most members on a ring.
	depth, ring int
}

type group struct {
	// parts is empty for a single rank.
	parts []*group
	// order lists the members by the range that they own.
	order []int
	// ring means that the parts are single ranks, each of which reads only from the one before.
	ring bool
}

func newHierarchy(a Algorithm, t Topology) *hierarchy {
	all := ranks.All(t.Ranks())
	n := &hierarchy{}
	switch a {
	case HalvingDoubling:
		n.top = halves(all)
	case Hierarchical:
		var pods []*group
		for _, pod := range t.Pods {
			var servers []*group
			for _, server := range pod {
				servers = append(servers, flat(server, t.Links == RingLinks))
			}
			pods = append(pods, interleave(servers...))
		}
		n.top = interleave(pods...)
	default:
		n.top = flat(all, a == Ring)
	}
	n.measure(n.top, 0)
	return n
}

func (n *hierarchy) measure(g *group, depth int) {
	n.depth = max(n.depth, depth)
	if g.ring {
		n.ring = max(n.ring, len(g.order))
	}
	for _, part := range g.parts {
		n.measure(part, depth+1)
	}
}

func flat(members []int, ring bool) *group {
	if len(members) == 1 {
		return &group{order: members}
	}
	g := &group{order: members, ring: ring, parts: make([]*group, len(members))}
	for i := range members {
		g.parts[i] = &group{order: members[i : i+1]}
	}
	return g
}

func halves(members []int) *group {
	if len(members) == 1 {
		return &group{order: members}
	}
	half := (len(members) + 1) / 2
	return interleave(halves(members[:half]), halves(members[half:]))
}

// interleave makes a group of parts. It interleaves their members, so that each owns about the same
// range of the vector as in its part.
func interleave(parts ...*group) *group {
	if len(parts) == 1 {
		return parts[0]
	}
	type member struct{ rank, index, of int }
	var members []member
	for _, part := range parts {
		for i, rank := range part.order {
			members = append(members, member{rank, i, len(part.order)})
		}
	}
	slices.SortStableFunc(members, func(a, b member) int {
		return cmp.Compare((2*a.index+1)*b.of, (2*b.index+1)*a.of)
	})
	g := &group{parts: parts, order: make([]int, len(members))}
	for i, m := range members {
		g.order[i] = m.rank
	}
	return g
}

// blocks is the positions from lo up to hi.
type blocks struct{ lo, hi int }

// owned returns the range of the ith member, out of n blocks. It is never empty.
func (g *group) owned(i, n int) blocks {
	return blocks{i * n / len(g.order), (i + 1) * n / len(g.order)}
}

// owner returns the index of the member that owns a block, out of n.
func (g *group) owner(block, n int) int { return ((block+1)*len(g.order) - 1) / n }

// level is one of the groups that a rank is in.
type level struct {
	*group
	index int // of the rank, in order
	// outer is the rank's range in this group, and inner that in its subgroup.
	outer, inner blocks
	// producers own some of outer in their subgroups; consumers own some of inner in this group.
	producers, consumers []int
}

// levels returns the groups that the rank is in, outermost first.
func (b *builder) levels() []level {
	var levels []level
	for g := b.hierarchy.top; len(g.parts) > 0; {
		sub := g.parts[slices.IndexFunc(g.parts, func(p *group) bool { return slices.Contains(p.order, b.rank) })]
		l := level{group: g, index: slices.Index(g.order, b.rank)}
		l.outer = g.owned(l.index, b.ranks)
		l.inner = sub.owned(slices.Index(sub.order, b.rank), b.ranks)
		if !g.ring {
			for _, part := range g.parts {
				l.producers = b.appendOwners(l.producers, part, l.outer)
			}
			l.consumers = b.appendOwners(nil, g, l.inner)
		}
		levels = append(levels, l)
		g = sub
	}
	return levels
}

// appendOwners appends the other ranks that own some of a range in a group.
func (b *builder) appendOwners(owners []int, g *group, r blocks) []int {
	for _, rank := range g.order[g.owner(r.lo, b.ranks) : g.owner(r.hi-1, b.ranks)+1] {
		if rank != b.rank {
			owners = append(owners, rank)
		}
	}
	return owners
}

// neighbours returns the ranks before and after this one on a ring.
func (l *level) neighbours() (previous, next int) {
	m := len(l.order)
	return l.order[(l.index+m-1)%m], l.order[(l.index+1)%m]
}

// overHierarchy is AllReduce, ReduceScatter, AllGather or Barrier. A barrier is a
// reduction of no bytes: after it each rank has heard from all.
func (b *builder) overHierarchy() {
	kind, levels := b.op.Kind, b.levels()
	// Signals are numbered for the deepest hierarchy and the longest ring, so that all ranks agree.
	phase := b.hierarchy.depth + max(b.hierarchy.ring-2, 0)
	b.tasks = make([]Task, 0, 6*phase+4) // what a ring needs
	mine := levels[0].outer
	signal := 0

	if isAllGather(kind) {
		b.copy(mine.lo, mine.hi, b.own(Input), b.work(b.rank))
	} else {
		b.copy(0, b.ranks, b.own(Input), b.source(b.rank))
		for depth, l := range slices.Backward(levels) {
			dst := b.work(b.rank)
			if depth == 0 && scatters(kind) {
				dst = b.own(Output)
			}
			if l.ring {
				b.reduceOnRing(&l, dst, depth == 0)
			} else {
				b.reduceOnMesh(&l, phase-depth, dst, depth == 0)
			}
		}
		signal = phase
	}

	// Those who read from this rank while reducing are done by the time that it
	// has gathered, since every block that it gathers has passed through them.
	var sources, readers []int
	gathering := kind == driver.AllReduce || isAllGather(kind)
	owned := []blocks{mine}
	for depth, l := range levels {
		from, to := l.producers, l.consumers
		switch {
		case l.ring:
			previous, next := l.neighbours()
			from, to = []int{previous}, []int{next}
			if gathering {
				b.gatherOnRing(&l, signal+depth, owned)
			}
		case gathering:
			from, to = to, from
			b.gatherOnMesh(&l, signal+depth+1, owned)
		}
		owned = append(owned, l.inner)
		sources, readers = append(sources, from...), append(readers, to...)
	}
	if gathering {
		signal += phase
		b.copy(0, b.ranks, b.work(b.rank), b.own(Output))
	}
	slices.Sort(readers)
	b.finalWait(signal+1, sources, slices.Compact(readers))
}

func (b *builder) reduceOnMesh(l *level, signal int, dst Place, complete bool) {
	b.postAndWait(signal, l.consumers, l.producers)
	for lo := l.outer.lo; lo < l.outer.hi; {
		hi := l.outer.hi
		src := make([]Place, len(l.parts))
		for p, part := range l.parts {
			i := part.owner(lo, b.ranks)
			hi = min(hi, part.owned(i, b.ranks).hi)
			src[p] = b.work(part.order[i])
			if len(part.parts) == 0 {
				src[p] = b.source(part.order[i])
			}
		}
		b.move(b.pieces(lo, hi), src, []Place{dst}, complete)
		lo = hi
	}
}

func (b *builder) reduceOnRing(l *level, last Place, complete bool) {
	m := len(l.order)
	previous, _ := l.neighbours()
	partial := b.source(previous)
	for step := 1; step < m; step++ {
		dst := b.work(b.rank)
		if step == m-1 {
			dst = last
		}
		r := l.owned((l.index+m-1-step)%m, b.ranks)
		b.post(step)
		b.wait(step, previous)
		b.move(b.pieces(r.lo, r.hi), []Place{partial, b.source(b.rank)}, []Place{dst}, complete && step == m-1)
		partial = b.work(previous)
	}
}

func (b *builder) gatherOnMesh(l *level, signal int, owned []blocks) {
	b.postAndWait(signal, l.producers, l.consumers)
	for lo := l.inner.lo; lo < l.inner.hi; {
		i := l.owner(lo, b.ranks)
		hi := min(l.inner.hi, l.owned(i, b.ranks).hi)
		b.fetch(blocks{lo, hi}, l.order[i], owned)
		lo = hi
	}
}

func (b *builder) gatherOnRing(l *level, signal int, owned []blocks) {
	m := len(l.order)
	previous, _ := l.neighbours()
	for step := 1; step < m; step++ {
		b.post(signal + step)
		b.wait(signal+step, previous)
		b.fetch(l.owned((l.index+m-step)%m, b.ranks), previous, owned)
	}
}

// fetch copies a range from a peer, except for what this rank already owns: others may be reading that.
func (b *builder) fetch(r blocks, peer int, owned []blocks) {
	switch {
	case r.lo >= r.hi:
	case len(owned) == 0:
		b.copy(r.lo, r.hi, b.work(peer), b.work(b.rank))
	default:
		b.fetch(blocks{r.lo, min(r.hi, owned[0].lo)}, peer, owned[1:])
		b.fetch(blocks{max(r.lo, owned[0].hi), r.hi}, peer, owned[1:])
	}
}
