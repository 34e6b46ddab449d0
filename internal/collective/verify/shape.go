package verify

import (
	"slices"

	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// maxAddress keeps sums of offsets, sizes and strides from overflowing.
const maxAddress = 1 << 50

// checkShape finds what is malformed. The later stages assume that it has passed.
func (p *Program) checkShape() *Finding {
	if len(p.Plans) == 0 || len(p.Placements) == 0 {
		return fault(Malformed, nil, "there are no ranks, or no placement to check")
	}
	for rank, plan := range p.Plans {
		if plan.Stride < 1 || plan.Stride != p.Plans[0].Stride {
			return fault(Malformed, nil, "rank %d has a stride of %d; all ranks need the same, above 0", rank, plan.Stride)
		}
		ids := map[int]bool{}
		for l, lane := range plan.Lanes {
			if ids[lane.ID] {
				return fault(Malformed, nil, "rank %d has two lanes with ID %d", rank, lane.ID)
			}
			ids[lane.ID] = true
			if lane.Rounds < 1 || lane.Rounds > maxAddress/plan.Stride {
				return fault(Malformed, nil, "%s has %d rounds", p.Names().Lane(rank, l), lane.Rounds)
			}
			signal := 0
			for i := range lane.Tasks {
				if flaw := p.flaw(&lane.Tasks[i], signal); flaw != "" {
					return fault(Malformed, []Ref{{rank, l, i, 0}}, "%s, task %d: %s", p.Names().Lane(rank, l), i, flaw)
				}
				if lane.Tasks[i].Kind == schedule.Post {
					signal = lane.Tasks[i].Signal
				}
			}
		}
	}
	return nil
}

// flaw says what is wrong with a task, or returns "". signal is that of the lane's previous post.
func (p *Program) flaw(t *schedule.Task, signal int) string {
	isRank := func(rank int) bool { return rank >= 0 && rank < len(p.Plans) }
	isStray := func(s schedule.Place) bool { return !isRank(s.Rank) || s.Buffer > schedule.Scratch }
	moves := t.Kind == schedule.Copy || t.Kind == schedule.Reduce
	switch {
	case t.Kind < schedule.Copy || t.Kind > schedule.Wait:
		return "it is of no known kind"
	case !moves && len(t.Src)+len(t.Dst) > 0:
		return "a post or wait has operands"
	case t.Kind == schedule.Post && (t.Signal <= signal || t.Signal > schedule.MaxSignal):
		return "its signal is out of range, or not above the one before"
	case t.Kind == schedule.Wait && !isRank(t.Rank):
		return "it waits for a rank that does not exist"
	case t.Kind == schedule.Copy && (len(t.Src) != 1 || t.Divide):
		return "a copy takes one source, and does not divide"
	case t.Kind == schedule.Reduce && len(t.Src) < 2:
		return "a reduce takes two sources or more"
	case !moves:
		return ""
	case len(t.Dst) == 0:
		return "it has no destination"
	case t.Size < 1 || t.Size > t.Extent || t.Extent > maxAddress:
		return "its size is not between 1 and its extent"
	case slices.ContainsFunc(t.Src, isStray) || slices.ContainsFunc(t.Dst, isStray):
		return "an operand is on a rank or in a buffer that does not exist"
	}
	return ""
}
