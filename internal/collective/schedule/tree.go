package schedule

import (
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
)

// tree is the shape of every operation with a root: a chain for Ring, a star for
// Direct, a binary or binomial tree, or leaders of pods and servers.
type tree struct {
	parent   []int // of each rank; -1 for the root
	children [][]int
	// order lists each rank before its descendants, so that a subtree is the
	// positions from position[rank] up to end[rank].
	order, position, end []int
}

func newTree(a Algorithm, topology Topology, root int) *tree {
	n := topology.Ranks()
	t := &tree{parent: make([]int, n), children: make([][]int, n), position: make([]int, n), end: make([]int, n)}
	if a == Hierarchical {
		t.followLeaders(topology, root)
	} else {
		for i := 1; i < n; i++ {
			t.parent[(root+i)%n] = (root + parentOf(a, i)) % n
		}
	}
	t.parent[root] = -1
	for rank, parent := range t.parent {
		if parent >= 0 {
			t.children[parent] = append(t.children[parent], rank)
		}
	}
	t.number(root)
	return t
}

// parentOf returns the parent of the ith rank after the root.
func parentOf(a Algorithm, i int) int {
	switch a {
	case Ring:
		return i - 1
	case Tree:
		return (i - 1) / 2
	case HalvingDoubling:
		return i & (i - 1)
	default:
		return 0
	}
}

// followLeaders hangs each server from a leader, and those from their pod's. The
// root leads its own server and pod.
func (t *tree) followLeaders(topology Topology, root int) {
	for _, pod := range topology.Pods {
		podLeader := pod[0][0]
		if slices.ContainsFunc(pod, func(s Server) bool { return slices.Contains(s, root) }) {
			podLeader = root
		}
		for _, server := range pod {
			first := max(slices.Index(server, root), 0)
			above := server[first]
			t.parent[above] = podLeader
			for i := 1; i < len(server); i++ {
				rank := server[(first+i)%len(server)]
				t.parent[rank] = above
				if topology.Links == RingLinks {
					above = rank
				}
			}
		}
		t.parent[podLeader] = root
	}
}

func (t *tree) number(rank int) {
	t.position[rank] = len(t.order)
	t.order = append(t.order, rank)
	for _, child := range t.children[rank] {
		t.number(child)
	}
	t.end[rank] = len(t.order)
}

// The signals of a tree.
const (
	upReady = iota + 1
	downReady
	treeDone
)

// overTree goes up the tree, down it, or both for an operation without a root.
func (b *builder) overTree() {
	kind, children := b.op.Kind, b.tree.children[b.rank]
	var parent []int
	if p := b.tree.parent[b.rank]; p >= 0 {
		parent = []int{p}
	}

	switch {
	case gathers(kind):
		b.gatherUp()
	case kind != driver.Broadcast && kind != driver.Scatter:
		b.reduceUp()
	case parent == nil:
		b.copy(0, b.ranks, b.own(Input), b.source(b.rank))
	}
	if kind != driver.Broadcast && kind != driver.Scatter {
		b.postAndWait(upReady, parent, nil)
	}
	if kind == driver.Reduce || kind == driver.Gather {
		b.finalWait(treeDone, children, parent)
		return
	}
	b.wait(downReady, parent...)
	b.passDown()
	b.finalWait(treeDone, parent, children)
}

// upwardDst returns where this rank puts the data that comes up the tree.
func (b *builder) upwardDst() Place {
	if b.op.Kind.Rooted() && b.rank == b.op.Root {
		return b.own(Output)
	}
	return b.work(b.rank)
}

func (b *builder) reduceUp() {
	children := b.tree.children[b.rank]
	if len(children) == 0 {
		b.copy(0, b.ranks, b.own(Input), b.source(b.rank))
		return
	}
	src := []Place{b.own(Input)}
	for _, child := range children {
		if len(b.tree.children[child]) == 0 {
			src = append(src, b.source(child))
		} else {
			src = append(src, b.work(child))
		}
	}
	b.wait(upReady, children...)
	b.move(b.pieces(0, b.ranks), src, []Place{b.upwardDst()}, b.tree.parent[b.rank] < 0)
}

func (b *builder) gatherUp() {
	t := b.tree
	b.copy(t.position[b.rank], t.position[b.rank]+1, b.own(Input), b.upwardDst())
	for _, child := range t.children[b.rank] {
		b.wait(upReady, child)
		b.copy(t.position[child], t.end[child], b.work(child), b.upwardDst())
	}
}

// passDown takes from the parent what this subtree needs, makes it available to the
// children, and only then fills Output.
func (b *builder) passDown() {
	t, kind := b.tree, b.op.Kind
	at, end, children := t.position[b.rank], t.end[b.rank], t.children[b.rank]
	offered := func(rank int) Place {
		if kind.Rooted() && rank == b.op.Root {
			return b.source(rank)
		}
		return b.work(rank)
	}
	mine, above := offered(b.rank), offered(b.rank)
	if parent := t.parent[b.rank]; parent >= 0 {
		above = offered(parent)
	}

	switch {
	case scatters(kind):
		b.copy(at+1, end, above, mine)
		b.postAndWait(downReady, children, nil)
		b.copy(at, at+1, above, b.own(Output))
		return
	case gathers(kind):
		b.copy(0, at, above, mine)
		b.copy(end, b.ranks, above, mine)
	case len(children) == 0:
		mine = above
	default:
		b.copy(0, b.ranks, above, mine)
	}
	b.postAndWait(downReady, children, nil)
	b.copy(0, b.ranks, mine, b.own(Output))
}
