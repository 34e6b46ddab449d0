package verify

import (
	"fmt"
	"strings"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// Notation names the parts of a program for people.
type Notation interface {
	// Lane names a rank's ith lane, with the rank.
	Lane(rank, i int) string
	// Task says where a task is and what it does.
	Task(Ref) string
	// Label is a word or two for a copy or reduce in a drawing.
	Label(Ref) string
	// Range names some memory.
	Range(from schedule.Place, size int64) string
}

// Names returns the program's Notation, or else that of package schedule.
func (p *Program) Names() Notation {
	if p.Notation != nil {
		return p.Notation
	}
	return scheduleNotation{p}
}

// scheduleNotation names things as package schedule does.
type scheduleNotation struct{ *Program }

func (n scheduleNotation) Lane(rank, i int) string {
	if lanes := n.Plans[rank].Lanes; len(lanes) > 1 || lanes[i].ID != 0 {
		return fmt.Sprintf("rank %d lane %d", rank, lanes[i].ID)
	}
	return fmt.Sprintf("rank %d", rank)
}

func (n scheduleNotation) Task(r Ref) string {
	what := n.Label(r)
	if t := n.task(r); len(t.Dst) == 0 {
		what = n.statement(t)
	}
	if n.Plans[r.Rank].Lanes[r.Lane].Rounds > 1 {
		what += fmt.Sprintf(", round %d", r.Round)
	}
	return fmt.Sprintf("%s task %d (%s)", n.Lane(r.Rank, r.Lane), r.Task, what)
}

func (n scheduleNotation) Label(r Ref) string {
	if n.task(r).Kind == schedule.Reduce {
		return "reduce"
	}
	return "copy"
}

func (n scheduleNotation) Range(from schedule.Place, size int64) string {
	name := []string{"input", "output", "scratch"}[from.Buffer]
	if n.Operation.Kind == driver.Exchange && from.Buffer != schedule.Scratch {
		name = fmt.Sprintf([]string{"send%d-to-r%d", "receive%d-from-r%d"}[from.Buffer], from.Nth, from.Peer)
	}
	return fmt.Sprintf("r%d.%s[%d:%d]", from.Rank, name, from.Offset, from.Offset+size)
}

// statement spells out a task's first round.
func (n scheduleNotation) statement(t *schedule.Task) string {
	ranges := func(places []schedule.Place) string {
		names := make([]string, len(places))
		for i, s := range places {
			names[i] = n.Range(s, t.Size)
		}
		return strings.Join(names, " ")
	}
	switch t.Kind {
	case schedule.Post:
		return fmt.Sprintf("post %d", t.Signal)
	case schedule.Wait:
		if t.Lane != 0 {
			return fmt.Sprintf("wait for post %d of rank %d lane %d", t.Signal, t.Rank, t.Lane)
		}
		return fmt.Sprintf("wait for post %d of rank %d", t.Signal, t.Rank)
	case schedule.Copy:
		return fmt.Sprintf("copy %s -> %s", ranges(t.Src), ranges(t.Dst))
	default:
		text := fmt.Sprintf("reduce %v %v %s -> %s", n.Operation.Op, n.Operation.Type, ranges(t.Src), ranges(t.Dst))
		if t.Divide {
			text += fmt.Sprintf(", divided by %d", len(n.Plans))
		}
		return text
	}
}

// Listing returns a line for each lane of a program, and under it one for each task.
func (p *Program) Listing() []string {
	var lines []string
	for rank, plan := range p.Plans {
		for i, lane := range plan.Lanes {
			heading := p.Names().Lane(rank, i) + ":"
			if p.Notation == nil {
				heading += fmt.Sprintf(" %v, %s, %d bytes of scratch", p.Operation.Type, plural(lane.Rounds, "round"), plan.Scratch)
			}
			if lane.Rounds > 1 {
				heading += fmt.Sprintf("; input and output move on by %d a round", plan.Stride)
			}
			lines = append(lines, heading)
			for j := range lane.Tasks {
				t := &lane.Tasks[j]
				line := fmt.Sprintf("  %3d  %s", j, scheduleNotation{p}.statement(t))
				if t.Size > 0 && lane.Rounds > 1 {
					line += fmt.Sprintf(" (until %d bytes on)", t.Extent)
				}
				if p.Notation != nil {
					line += "  # " + p.Notation.Task(Ref{Rank: rank, Lane: i, Task: j})
				}
				lines = append(lines, line)
			}
		}
	}
	return lines
}

func verb(write bool) string {
	if write {
		return "writes"
	}
	return "reads"
}

func plural(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
