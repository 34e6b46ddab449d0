package schedule

import (
	"fmt"
	"slices"
	"strings"

	"github.com/accelkit/accelkit/accel/driver"
)

// Algorithm is a pattern of communication between ranks.
type Algorithm uint8

const (
	// Auto leaves the choice to [New].
	Auto Algorithm = iota
	// Ring passes data from each rank to the next. Its all-to-all exchanges with one peer
	// at a time, a step further round the ring each time.
	Ring
	// Tree goes up and down a binary tree.
	Tree
	// HalvingDoubling is recursive halving to reduce and recursive doubling to
	// gather, for any number of ranks. With a root, that is a binomial tree.
	HalvingDoubling
	// Direct has every rank reach every peer at once.
	Direct
	// Hierarchical works inside each server, then across the servers of a pod,
	// then across pods. Servers and pods may differ in size.
	Hierarchical
)

var algorithmNames = []string{"auto", "ring", "tree", "halving-doubling", "direct", "hierarchical"}

// Algorithms returns every algorithm but Auto.
func Algorithms() []Algorithm { return []Algorithm{Ring, Tree, HalvingDoubling, Direct, Hierarchical} }

func (a Algorithm) String() string {
	if int(a) >= len(algorithmNames) {
		return fmt.Sprintf("Algorithm(%d)", uint8(a))
	}
	return algorithmNames[a]
}

// ParseAlgorithm returns the algorithm of a name, in any letter case.
func ParseAlgorithm(name string) (Algorithm, error) {
	i := slices.Index(algorithmNames, strings.ToLower(name))
	if i < 0 {
		return 0, fmt.Errorf("algorithm %q is not one of %s", name, strings.Join(algorithmNames, ", "))
	}
	return Algorithm(i), nil
}

// Serves reports whether the algorithm has a schedule for an operation. Auto and
// Direct serve them all.
func (a Algorithm) Serves(kind driver.CollectiveKind) bool {
	switch {
	case a == Auto || a == Direct:
		return true
	case isAllToAll(kind):
		return a == Ring
	}
	return kind != driver.Exchange && a <= Hierarchical
}

const (
	// latencyBytes is the size up to which the number of hops between servers
	// matters more than the load on each link.
	latencyBytes = 32 << 10
	// directRanks is the most ranks at which each still talks to all the others.
	directRanks = 64
)

// choose picks the algorithm for Auto. The size of the vector matters only across several servers;
// within one, the links and the number of ranks decide.
func choose(kind driver.CollectiveKind, t Topology, bytes int64) Algorithm {
	var a Algorithm
	switch several := t.Servers() > 1; {
	case several && bytes <= latencyBytes:
		a = Tree
	case several:
		a = Hierarchical
	case t.Links == RingLinks:
		a = Ring
	case t.Ranks() > directRanks:
		a = HalvingDoubling
	default:
		a = Direct
	}
	if !a.Serves(kind) {
		return Direct
	}
	return a
}
