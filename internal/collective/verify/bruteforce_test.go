package verify_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/schedule"
	"github.com/accelkit/accelkit/internal/collective/verify"
)

// This file is a second opinion that shares no code or method with the verifier.
// It runs every round of a program on one-byte elements, each a variable that
// contains a formula. It learns what can overtake a task by holding that task back
// and running everything else for as long as it will go.

type byteValue struct {
	formula string   // "" if nothing wrote it
	inputs  []string // sorted
}

type step struct {
	rank, lane    int // lane indexes machine.lanes
	task          schedule.Task
	round, rounds int64
	reads, writes [][]*byteValue
}

type postKey struct {
	rank, lane, signal int
	round, rounds      int64
}

type machine struct {
	p       *verify.Program
	buffers map[schedule.Place][]*byteValue
	owner   map[*byteValue]schedule.Place
	// required has what each byte of output must contain: one input, or several to be summed.
	required map[schedule.Place][][]string
	lanes    [][]*step
	laneIDs  []int
}

func bruteForce(p *verify.Program) verify.Verdict {
	verdict := verify.OK
	for _, placement := range p.Placements {
		m := &machine{p: p, buffers: map[schedule.Place][]*byteValue{}, owner: map[*byteValue]schedule.Place{}, required: map[schedule.Place][][]string{}}
		m.allocate(placement == verify.InPlace)
		verdict = min(verdict, m.verdict())
	}
	return verdict
}

func inputName(s schedule.Place, i int) string {
	return fmt.Sprintf("r%d/%d/%d[%d]", s.Rank, s.Peer, s.Nth, i)
}

func (m *machine) allocate(inPlace bool) {
	op, n := m.p.Operation, len(m.p.Plans)
	in := func(rank int) schedule.Place { return schedule.Place{Rank: rank, Buffer: schedule.Input} }
	out := func(rank int) schedule.Place { return schedule.Place{Rank: rank, Buffer: schedule.Output} }
	sizes := map[schedule.Place]int{}
	// pass requires the next bytes of an output to be those of some inputs, from an offset on.
	pass := func(dst schedule.Place, offset, count int, sources ...schedule.Place) {
		for i := offset; i < offset+count; i++ {
			var inputs []string
			for _, src := range sources {
				inputs = append(inputs, inputName(src, i))
				sizes[src] = max(sizes[src], i+1)
			}
			m.required[dst] = append(m.required[dst], inputs)
			sizes[dst]++
		}
	}
	var everyone []schedule.Place
	share, start := make([]int, n), make([]int, n+1)
	for r := range n {
		everyone, share[r] = append(everyone, in(r)), int(op.Count)
		if len(op.Counts) == n {
			share[r] = int(op.Counts[r])
		}
		start[r+1] = start[r] + share[r]
	}
	for r := range n {
		switch k := op.Kind; {
		case k == driver.Broadcast:
			pass(out(r), 0, share[r], in(op.Root))
		case k == driver.AllReduce, k == driver.Reduce && r == op.Root:
			pass(out(r), 0, share[r], everyone...)
		case k == driver.ReduceScatter, k == driver.ReduceScatterV:
			pass(out(r), start[r], share[r], everyone...)
		case k == driver.Scatter:
			pass(out(r), start[r], share[r], in(op.Root))
		case k == driver.AllGather, k == driver.AllGatherV, k == driver.Gather && r == op.Root:
			for from := range n {
				pass(out(r), 0, share[from], in(from))
			}
		case k == driver.AllToAll:
			for from := range n {
				pass(out(r), start[r], share[r], in(from))
			}
		case k == driver.AllToAllV, k == driver.AllToAllVC:
			for from := range n {
				pass(out(r), sizes[in(from)], int(op.Counts[from*n+r]), in(from))
			}
		case k == driver.Exchange:
			received := make([]int, n)
			for _, t := range op.Transfers[r] {
				if t.Receive {
					nth := received[t.Peer]
					received[t.Peer]++
					pass(schedule.Place{Rank: r, Buffer: schedule.Output, Peer: t.Peer, Nth: nth}, 0, int(t.Buffer.Size),
						schedule.Place{Rank: t.Peer, Buffer: schedule.Input, Peer: r, Nth: nth})
				}
			}
		}
		sizes[schedule.Place{Rank: r, Buffer: schedule.Scratch}] = int(m.p.Plans[r].Scratch)
	}

	for name, size := range sizes {
		for range size {
			b := &byteValue{}
			m.buffers[name], m.owner[b] = append(m.buffers[name], b), name
		}
	}
	for r := 0; r < n && inPlace; r++ {
		switch src, dst := m.buffers[in(r)], m.buffers[out(r)]; {
		case len(src) == 0 || len(dst) == 0:
		case len(src) == len(dst):
			copy(dst, src)
		case len(src) > len(dst):
			copy(dst, src[start[r]:])
		default:
			copy(src, dst[start[r]:])
		}
	}
	for name, bytes := range m.buffers {
		for i := 0; i < len(bytes) && name.Buffer == schedule.Input; i++ {
			*bytes[i] = byteValue{inputName(name, i), []string{inputName(name, i)}}
		}
	}
}

// unroll lists every round of every task, and reports whether all stay in bounds.
func (m *machine) unroll() bool {
	inBounds := true
	for rank, plan := range m.p.Plans {
		for _, lane := range plan.Lanes {
			var steps []*step
			for round := range lane.Rounds {
				for _, task := range lane.Tasks {
					s := &step{rank: rank, lane: len(m.lanes), task: task, round: round, rounds: lane.Rounds}
					steps = append(steps, s)
					size := min(task.Size, task.Extent-round*plan.Stride)
					for i, span := range slices.Concat(task.Src, task.Dst) {
						at, write := span.Offset, i >= len(task.Src)
						if span.Offset = 0; span.Buffer != schedule.Scratch {
							at += round * plan.Stride
						}
						switch bytes := m.buffers[span]; {
						case size <= 0:
						case at < 0 || at+size > int64(len(bytes)) || write && span.Buffer == schedule.Input:
							inBounds = false
						case !write:
							s.reads = append(s.reads, bytes[at:at+size])
						case inBounds && (task.Kind == schedule.Reduce || bytes[at] != s.reads[0][0]):
							s.writes = append(s.writes, bytes[at:at+size])
						}
					}
					if len(s.writes) == 0 {
						s.reads = nil
					}
				}
			}
			m.lanes, m.laneIDs = append(m.lanes, steps), append(m.laneIDs, lane.ID)
		}
	}
	return inBounds
}

func (m *machine) key(s *step) postKey {
	if s.task.Kind == schedule.Post {
		return postKey{s.rank, m.laneIDs[s.lane], s.task.Signal, s.round, s.rounds}
	}
	return postKey{s.task.Rank, s.task.Lane, s.task.Signal, s.round, s.rounds}
}

// run returns the steps that can run while some are held back, and the ranks that then cannot finish.
func (m *machine) run(contents func(*step) bool) (ran []*step, unfinished map[int]bool) {
	posted, rest := map[postKey]bool{}, slices.Clone(m.lanes)
	for before := -1; before < len(ran); {
		before = len(ran)
		for l := range rest {
			for ; len(rest[l]) > 0; rest[l] = rest[l][1:] {
				s := rest[l][0]
				if contents(s) || s.task.Kind == schedule.Wait && !posted[m.key(s)] {
					break
				}
				if ran = append(ran, s); s.task.Kind == schedule.Post {
					posted[m.key(s)] = true
				}
			}
		}
	}
	unfinished = map[int]bool{}
	for _, steps := range rest {
		if len(steps) > 0 {
			unfinished[steps[0].rank] = true
		}
	}
	return ran, unfinished
}

func (m *machine) verdict() verify.Verdict {
	inBounds := m.unroll()
	halves := map[postKey]int{}
	for _, s := range slices.Concat(m.lanes...) {
		switch s.task.Kind {
		case schedule.Post:
			halves[m.key(s)] |= 1
		case schedule.Wait:
			halves[m.key(s)] |= 2
		}
	}
	for _, both := range halves {
		if both != 3 {
			return verify.Unmatched
		}
	}
	order, unfinished := m.run(func(*step) bool { return false })
	switch {
	case !inBounds:
		return verify.Bounds
	case len(unfinished) > 0:
		return verify.Deadlock
	case m.races(order):
		return verify.Race
	case m.p.Operation.Kind == driver.Barrier:
		for late := range m.p.Plans {
			_, waiting := m.run(func(s *step) bool { return s.rank == late })
			if waiting[late] = true; len(waiting) < len(m.p.Plans) {
				return verify.WrongResult
			}
		}
	}
	for _, s := range order {
		s.execute()
	}
	return m.result()
}

func overlap(a, b []*byteValue) bool { return slices.Contains(a, b[0]) || slices.Contains(b, a[0]) }

func (s *step) operands() [][]*byteValue { return slices.Concat(s.writes, s.reads) }

// clobbers reports whether s writes something that t uses, other than an operand of its own.
func (s *step) clobbers(t *step) bool {
	for _, w := range s.writes {
		for _, other := range t.operands() {
			if overlap(w, other) && (s != t || w[0] != other[0]) {
				return true
			}
		}
	}
	return false
}

func (m *machine) races(order []*step) bool {
	for i, a := range order {
		if len(a.writes) == 0 {
			continue
		}
		ran, unfinished := m.run(func(s *step) bool { return s == a })
		for _, b := range order[i:] {
			if (a.clobbers(b) || b.clobbers(a)) && (a == b || slices.Contains(ran, b)) {
				return true
			}
		}
		for j, operand := range a.operands() {
			owner := m.owner[operand[0]]
			if owner.Rank == a.rank {
				continue
			}
			mayLinger := j >= len(a.writes) && owner.Buffer == schedule.Scratch && m.p.Plans[owner.Rank].SkipsFinalWait
			early, _ := m.run(func(s *step) bool { return s.rank == owner.Rank })
			if !unfinished[owner.Rank] && !mayLinger || slices.Contains(early, a) {
				return true
			}
		}
	}
	return false
}

func (s *step) execute() {
	for i := 0; len(s.reads) > 0 && i < len(s.reads[0]); i++ {
		v := *s.reads[0][i]
		for _, operand := range s.reads[1:] {
			if w := operand[i]; v.formula == "" || w.formula == "" {
				v = byteValue{}
			} else {
				v = byteValue{"(" + min(v.formula, w.formula) + "+" + max(v.formula, w.formula) + ")", slices.Concat(v.inputs, w.inputs)}
			}
		}
		if s.task.Divide && v.formula != "" {
			v.formula = "mean" + v.formula
		}
		slices.Sort(v.inputs)
		for _, dst := range s.writes {
			*dst[i] = v
		}
	}
}

func (m *machine) result() verify.Verdict {
	verdict := verify.OK
	for name, required := range m.required {
		for i, inputs := range required {
			got := m.buffers[name][i]
			averaged := m.p.Operation.Op == driver.Avg && len(inputs) > 1
			if !slices.Equal(got.inputs, inputs) || strings.HasPrefix(got.formula, "mean") != averaged || strings.Contains(got.formula[1:], "mean") {
				return verify.WrongResult
			}
			if m.p.Operation.Kind == driver.AllReduce && got.formula != m.buffers[schedule.Place{Buffer: schedule.Output}][i].formula {
				verdict = verify.OrderDiffers
			}
		}
	}
	return verdict
}
