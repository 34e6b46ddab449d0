package verify

import (
	"cmp"
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// maxAddress keeps sums of offsets, sizes and strides from overflowing.
const maxAddress = 1 << 50

// checkShape finds what is malformed. Later stages rely on it.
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

// flaw says what is wrong with a task that comes after the post of a signal.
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

// wiring lists the lanes of all ranks, and pairs each wait with its post.
type wiring struct {
	p     *Program
	lanes []lane
	// posts has an entry for every task, lane after lane.
	posts []link
}

type lane struct {
	*schedule.Lane
	rank, index int
	base        int // of its tasks in wiring.posts
}

// link is the post that a wait waits for. Its lane is -1 if there is none.
type link struct{ lane, task int32 }

func connect(p *Program) *wiring {
	w := &wiring{p: p}
	byID := make([]map[int]int, len(p.Plans))
	var posts [][]int32 // of each lane, and so by rising signal
	tasks := 0
	for rank, plan := range p.Plans {
		byID[rank] = make(map[int]int, len(plan.Lanes))
		for i := range plan.Lanes {
			l := &plan.Lanes[i]
			byID[rank][l.ID] = len(w.lanes)
			w.lanes = append(w.lanes, lane{l, rank, i, tasks})
			tasks += len(l.Tasks)
			var own []int32
			for t := range l.Tasks {
				if l.Tasks[t].Kind == schedule.Post {
					own = append(own, int32(t))
				}
			}
			posts = append(posts, own)
		}
	}

	w.posts = make([]link, tasks)
	for _, l := range w.lanes {
		for t := range l.Tasks {
			wait := &l.Tasks[t]
			w.posts[l.base+t].lane = -1
			if wait.Kind != schedule.Wait {
				continue
			}
			other, ok := byID[wait.Rank][wait.Lane]
			if !ok {
				continue
			}
			i, ok := slices.BinarySearchFunc(posts[other], wait.Signal, func(post int32, signal int) int {
				return cmp.Compare(w.lanes[other].Tasks[post].Signal, signal)
			})
			if ok {
				w.posts[l.base+t] = link{int32(other), posts[other][i]}
			}
		}
	}
	return w
}

func (l *lane) ref(task int) Ref { return Ref{Rank: l.rank, Lane: l.index, Task: task} }

// checkMatched finds a wait, post or transfer that has no partner of its own size.
func (w *wiring) checkMatched() *Finding {
	if w.p.Operation.Kind == driver.Exchange {
		if f := checkTransfers(w.p); f != nil {
			return f
		}
	}
	name := w.p.Names().Task
	awaited := make([]bool, len(w.posts))
	for _, l := range w.lanes {
		for t := range l.Tasks {
			switch post := w.posts[l.base+t]; {
			case post.lane >= 0:
				other := &w.lanes[post.lane]
				awaited[other.base+int(post.task)] = true
				if other.Rounds != l.Rounds {
					refs := []Ref{l.ref(t), other.ref(int(post.task))}
					return fault(Unmatched, refs, "%s runs %d times, but %s runs %d times", name(refs[0]), l.Rounds, name(refs[1]), other.Rounds)
				}
			case l.Tasks[t].Kind == schedule.Wait && !w.p.WaitsMayDangle:
				return fault(Unmatched, []Ref{l.ref(t)}, "%s has no post", name(l.ref(t)))
			}
		}
	}
	for _, l := range w.lanes {
		for t := range l.Tasks {
			if l.Tasks[t].Kind == schedule.Post && !awaited[l.base+t] {
				return fault(Unmatched, []Ref{l.ref(t)}, "nothing waits for %s", name(l.ref(t)))
			}
		}
	}
	return nil
}
