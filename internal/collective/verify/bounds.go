package verify

import "github.com/accelkit/accelkit/internal/collective/schedule"

// checkBounds finds an operand that is outside its buffer in any round.
func (l *layout) checkBounds() *Finding {
	for rank := range l.p.Plans {
		for i, lane := range l.p.Plans[rank].Lanes {
			for j := range lane.Tasks {
				if f := l.checkOperands(Ref{Rank: rank, Lane: i, Task: j}); f != nil {
					return f
				}
			}
		}
	}
	return nil
}

func (l *layout) checkOperands(r Ref) *Finding {
	plan, t, names := &l.p.Plans[r.Rank], l.p.task(r), l.p.Names()
	if len(t.Dst) == 0 {
		return nil
	}
	// An operand reaches lowest in its first round and highest in its last.
	last := min(plan.Lanes[r.Lane].Rounds-1, (t.Extent-1)/plan.Stride)
	for side, places := range [][]schedule.Place{t.Src, t.Dst} {
		for _, s := range places {
			i := l.indexOf(s)
			if i < 0 {
				return fault(Bounds, []Ref{r}, "%s names %s, which does not exist", names.Task(r), names.Range(s, t.Size))
			}
			if side == 1 && s.Buffer == schedule.Input && !l.p.InputWritable {
				return fault(Bounds, []Ref{r}, "%s writes %s, but an input is read-only", names.Task(r), names.Range(s, t.Size))
			}
			for _, round := range []int64{0, last} {
				at, size, end := s, plan.Bytes(t, round), l.buffers[i].size
				if at.Offset = plan.Offset(s, round); at.Offset < 0 || at.Offset > end-size {
					r.Round = round
					return fault(Bounds, []Ref{r}, "%s %s %s, but that buffer ends at %d", names.Task(r), verb(side == 1), names.Range(at, size), end)
				}
			}
		}
	}
	return nil
}
