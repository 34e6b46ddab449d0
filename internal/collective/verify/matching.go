package verify

import (
	"cmp"
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// matching lists the lanes of all ranks, and pairs each wait with its post.
type matching struct {
	p     *Program
	lanes []lane
	// posts has an entry for every task, lane after lane.
	posts []link
}

type lane struct {
	*schedule.Lane
	rank, index int
	base        int // of its tasks in matching.posts
}

// link is the post that a wait waits for. Its lane is -1 if there is none.
type link struct{ lane, task int32 }

func match(p *Program) *matching {
	w := &matching{p: p}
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
func (w *matching) checkMatched() *Finding {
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
