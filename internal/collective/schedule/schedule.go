package schedule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
)

const (
	// DefaultScratch is the usual bound on a rank's scratch memory.
	DefaultScratch = 4 << 20
	// SmallBytes is the size of buffer up to which waiting costs more than copying, so that the staged
	// form is the quicker. Its plans then skip their final wait, and a Direct one waits for its peers
	// just once.
	SmallBytes = 2 << 10

	cacheLine = 64
)

// Options choose among the schedules of an operation. All ranks must pass the same.
type Options struct {
	// Algorithm must serve the operation. Auto chooses by topology and, across servers, by size.
	Algorithm Algorithm
	// Staged plans touch no memory of a peer but its scratch, and take as many
	// rounds as that needs. Otherwise tasks name peers' Input and Output too, and
	// only data in transit goes through scratch; Direct then needs none at all.
	Staged bool
	// Scratch bounds Plan.Scratch, though that may always reach 8 bytes for each
	// rank. 0 means DefaultScratch.
	Scratch int64
}

// Schedule is an operation with its algorithm chosen and its data cut up. It is
// safe for concurrent use.
type Schedule struct {
	op             Operation
	ranks          int
	algorithm      Algorithm
	staged         bool
	skipsFinalWait bool
	element        int64 // bytes

	// The data is one vector of total bytes. Where ranks have shares of it, starts
	// and slots give where each begins, in the vector and in scratch.
	total         int64
	starts, slots []int64

	stride, rounds, scratch int64

	// At most one of these is set. Both number the blocks of the vector by position.
	hierarchy *hierarchy
	tree      *tree
}

// New prepares the schedule of an operation, in time about linear in the number
// of ranks and counts, whatever the size. It keeps the slices in op.
func New(op Operation, t Topology, o Options) (*Schedule, error) {
	if err := t.Validate(); err != nil {
		return nil, err
	}
	s := &Schedule{op: op, ranks: t.Ranks(), algorithm: o.Algorithm, element: int64(op.Type.Size())}
	if err := op.validate(s.ranks); err != nil {
		return nil, err
	}
	if !o.Algorithm.Serves(op.Kind) {
		return nil, fmt.Errorf("the %v algorithm does not serve %v", o.Algorithm, op.Kind)
	}
	if o.Scratch < 0 {
		return nil, fmt.Errorf("a scratch size of %d is negative", o.Scratch)
	}
	longest := s.measure()
	if s.algorithm == Auto {
		s.algorithm = choose(op.Kind, t, s.total)
	}
	s.staged = o.Staged && s.ranks > 1
	s.chooseRounds(longest, min(cmp.Or(o.Scratch, DefaultScratch), MaxBytes))
	s.skipsFinalWait = s.staged && s.rounds == 1 && s.total <= SmallBytes && op.Kind != driver.Exchange

	switch {
	case op.Kind == driver.Exchange || isAllToAll(op.Kind):
	case op.Kind.Rooted():
		s.tree = newTree(s.algorithm, t, op.Root)
	case s.algorithm == Tree:
		s.tree = newTree(Tree, t, 0)
	default:
		s.hierarchy = newHierarchy(s.algorithm, t)
	}
	return s, nil
}

// Algorithm returns the algorithm in use, which is never Auto.
func (s *Schedule) Algorithm() Algorithm { return s.algorithm }

// Operation returns the operation that was passed to New.
func (s *Schedule) Operation() Operation { return s.op }

// Ranks returns the number of ranks.
func (s *Schedule) Ranks() int { return s.ranks }

// Plan returns one rank's part, without building the others'.
func (s *Schedule) Plan(rank int) Plan {
	if s.op.Kind == driver.Exchange {
		return *s.exchanger(rank).build(s.op.Transfers[rank])
	}
	b := builder{Schedule: s, rank: rank}
	switch kind, direct := s.op.Kind, s.algorithm == Direct; {
	case isAllToAll(kind) && direct:
		b.allToAllDirect()
	case isAllToAll(kind):
		b.allToAllPairwise()
	case s.ranks == 1:
		b.copy(0, 1, b.own(Input), b.own(Output))
	case direct && kind == driver.AllReduce && s.skipsFinalWait:
		b.allReduceOneShot()
	case direct && !s.staged && (kind == driver.AllReduce || kind == driver.Reduce):
		b.reduceInOnePass()
	case direct && !s.staged && kind == driver.Gather:
		b.gatherByPush()
	case s.tree != nil:
		b.overTree()
	default:
		b.overHierarchy()
	}
	return Plan{
		Lanes:  []Lane{{Rounds: s.rounds, Tasks: b.tasks}},
		Stride: s.stride, Scratch: s.scratch, SkipsFinalWait: s.skipsFinalWait,
	}
}

// measure lays out the vector, and returns the longest range that rounds must
// work through: the vector itself, or the largest share.
func (s *Schedule) measure() (longest int64) {
	switch kind := s.op.Kind; {
	case kind == driver.Barrier:
		s.element = 1
	case kind == driver.Exchange:
		// A rank does not know its peers' transfers, so nothing may depend on them.
		s.element, longest = 8, MaxBytes
	case isAllToAll(kind):
		longest = s.op.Count * s.element
		if kind != driver.AllToAll {
			longest = slices.Max(s.op.Counts) * s.element
		}
		s.total = longest * int64(s.ranks)
	case gathers(kind) || scatters(kind):
		s.starts = make([]int64, s.ranks+1)
		for r := range s.ranks {
			size := s.op.Count * s.element
			if kind == driver.AllGatherV || kind == driver.ReduceScatterV {
				size = s.op.Counts[r] * s.element
			}
			s.starts[r+1] = s.starts[r] + size
			longest = max(longest, size)
		}
		s.total = s.starts[s.ranks]
	default:
		s.total = s.op.Count * s.element
		longest = s.total
	}
	return longest
}

// chooseRounds chooses the rounds, so that what one round has in flight fits in limit bytes.
func (s *Schedule) chooseRounds(longest, limit int64) {
	kind := s.op.Kind
	// Where not every rank has room for the whole vector, data in transit needs scratch.
	relays := s.algorithm != Direct && s.ranks > 1 && (kind == driver.Reduce || kind == driver.Gather || scatters(kind))
	s.stride, s.rounds = max(longest, 1), 1
	if !s.staged && !relays || longest == 0 {
		s.slots = s.starts
		return
	}

	slots := int64(1)
	if s.starts != nil || s.algorithm == Direct && (isAllToAll(kind) || kind == driver.Exchange) {
		slots = int64(s.ranks)
	}
	room := max(limit/slots, s.element)
	grain := s.granularity(room)
	room -= room % grain
	if longest > room {
		// Rounds of nearly equal size keep every rank busy in the last one.
		s.rounds = ceilDiv(longest, room)
		s.stride = ceilDiv(ceilDiv(longest, s.rounds), grain) * grain
	}
	s.scratch = slots * s.stride
	if s.starts != nil {
		s.slots = make([]int64, s.ranks+1)
		for r := range s.ranks {
			s.slots[r+1] = s.slots[r] + min(s.starts[r+1]-s.starts[r], s.stride)
		}
		s.scratch = s.slots[s.ranks]
	}
}

// granularity returns the unit in which to cut pieces of about so many bytes: a cache
// line where that is small beside them, so that two ranks do not write to one.
func (s *Schedule) granularity(piece int64) int64 {
	if piece >= 8*cacheLine {
		return cacheLine
	}
	return s.element
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }
