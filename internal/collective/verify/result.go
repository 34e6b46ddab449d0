package verify

import (
	"fmt"
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/ranks"
)

// judge compares the outputs of a flow with what is wanted.
type judge struct {
	*flow
	// complete remembers which terms are the whole reduction, at one offset.
	complete map[termID]bool
	runs     []run
}

// checkResult runs the program and finds a wrong result, or sums in different orders.
func (m *memory) checkResult() (*Finding, error) {
	if m.p.Operation.Kind == driver.Barrier {
		return m.checkBarrier()
	}
	j := judge{flow: newFlow(m), complete: map[termID]bool{}}
	if err := j.execute(); err != nil {
		return nil, err
	}
	f, err := j.checkOutputs()
	if f == nil && err == nil && m.p.Operation.Kind == driver.AllReduce {
		f = j.checkGrouping()
	}
	if m.folded && j.outlasted {
		return nil, errIrregular
	}
	return f, err
}

// output returns what a want's range holds, until the next call.
func (j *judge) output(w want) []run {
	a := j.reading(w)
	a.cell = j.stores[j.storeOf(&a)].cellAt(a.lo)
	j.runs = j.read(&a, j.runs)
	return j.runs
}

// miss is the first range that is wrong for some root, and how near that root came.
type miss struct {
	want
	begin int64 // of the run, in the want
	run
	root, ranges int
	nearness     float64
}

// checkOutputs accepts any root that fits, and otherwise blames the likeliest.
func (j *judge) checkOutputs() (*Finding, error) {
	var best miss
	for i, root := range j.roots() {
		var first miss
		var nearness float64
		for w := range j.wants(root) {
			begin := int64(0)
			for _, r := range j.output(w) {
				inputs := min(int(j.algebra.weights[r.term]), len(j.p.Plans))
				if j.satisfies(r.value, w) {
					inputs = 2 * len(j.p.Plans)
				} else if first.ranges++; first.ranges == 1 {
					first.want, first.begin, first.run = w, begin, r
				}
				nearness += float64(inputs) * float64(r.end-begin)
				begin = r.end
			}
			if err := j.budget.check(); err != nil {
				return nil, err
			}
		}
		if first.ranges == 0 {
			return nil, nil
		}
		if first.root, first.nearness = root, nearness; i == 0 || nearness > best.nearness {
			best = first
		}
	}
	return j.report(best), nil
}

func (j *judge) satisfies(v value, w want) bool {
	if v.term == unwritten || v.shift != w.from {
		return false
	}
	if w.source != everyInput {
		return j.algebra.terms[v.term] == term{kind: inputTerm, left: termID(w.source)}
	}
	complete, known := j.complete[v.term]
	if !known {
		complete = int(j.algebra.weights[v.term]) == len(j.p.Plans) && j.flawInSum(value{term: v.term}, 0, 1) == ""
		j.complete[v.term] = complete
	}
	return complete
}

// flawInSum says how a value differs from the reduction of so many bytes at an
// offset of every input. The value's shift is the offset that it has in fact.
func (j *judge) flawInSum(v value, offset, size int64) string {
	n := len(j.p.Plans)
	averages := j.p.Operation.Op == driver.Avg && n > 1
	top := j.algebra.terms[v.term]
	if averages && top.kind == quotientTerm {
		v.term = top.left
	}
	seen := make([]bool, n)
	// Among n+1 addends one must be wrong.
	for _, a := range j.algebra.addends(v, n+1) {
		rank := j.buffers[a.buffer].name.Rank
		switch {
		case a.shift != offset:
			return "includes " + j.inputName(a.buffer, a.shift, size) + ", which is misplaced"
		case seen[rank]:
			return fmt.Sprintf("has rank %d's contribution twice", rank)
		case a.divided:
			return fmt.Sprintf("has rank %d's contribution divided once too often", rank)
		}
		seen[rank] = true
	}
	switch missing := ranks.Where(n, func(rank int) bool { return !seen[rank] }); {
	case len(missing) > 0:
		return "lacks the contribution of " + ranks.List(missing)
	case averages && top.kind != quotientTerm:
		return "is not divided by the number of ranks"
	}
	return ""
}

func (j *judge) inputName(buffer int, offset, size int64) string {
	lo := j.buffers[buffer].base + offset
	return j.rangeName(buffer, lo, lo+size)
}

// blame names the bytes of a want from begin up to end, and the task that wrote the first of them.
func (j *judge) blame(w want, begin, end int64) (name string, writer []Ref) {
	b := j.buffers[w.buffer]
	lo := b.base + w.offset + begin
	if e := j.cells[b.store][j.stores[b.store].cellAt(lo)].writer; e != noEvent {
		ref, _ := j.ref(e)
		writer = []Ref{ref}
	}
	return j.rangeName(w.buffer, lo, lo+end-begin), writer
}

func (j *judge) report(m miss) *Finding {
	name, writer := j.blame(m.want, m.begin, m.end)
	held, from, size := m.shifted(m.begin), m.from+m.begin, m.end-m.begin
	wanted := fmt.Sprintf("the reduction of every input at %d", from)
	if m.source != everyInput {
		wanted = j.inputName(m.source, from, size)
	}

	var flaw string
	switch t := j.algebra.terms[held.term]; {
	case held.term == unwritten && writer == nil:
		flaw = "is never written; it should hold " + wanted
	case held.term == unwritten:
		flaw = "comes from memory that nothing wrote; it should hold " + wanted
	case m.source == everyInput:
		flaw = j.flawInSum(held, from, size)
	case t.kind == inputTerm:
		flaw = "holds " + j.inputName(int(t.left), held.shift, size) + "; it should hold " + wanted
	default:
		flaw = "holds a sum; it should hold " + wanted
	}

	f := fault(WrongResult, writer, "%s %s", name, flaw)
	f.Ranks = []int{j.buffers[m.buffer].name.Rank}
	if writer != nil {
		f.Detail += "; last written by " + j.p.Names().Task(writer[0])
	}
	if m.ranges > 1 {
		f.Detail += fmt.Sprintf("; %d ranges are wrong in all", m.ranges)
	}
	if len(j.roots()) > 1 {
		f.Detail = fmt.Sprintf("no root fits; with rank %d, the nearest, %s", m.root, f.Detail)
	}
	return f
}

// checkGrouping finds a range of an all-reduce whose sum is not the same term on all ranks.
func (j *judge) checkGrouping() *Finding {
	var first want
	var model []run
	for w := range j.wants(0) {
		runs := j.output(w)
		if model == nil {
			first, model = w, slices.Clone(runs)
		}
		for begin, x := int64(0), model; len(x) > 0; {
			end := min(x[0].end, runs[0].end)
			if x[0].term != runs[0].term {
				a, writersA := j.blame(first, begin, end)
				b, writersB := j.blame(w, begin, end)
				return fault(OrderDiffers, append(writersA, writersB...), "%s is %s but %s is %s, so their floats can differ",
					a, j.formula(x[0].term), b, j.formula(runs[0].term))
			}
			begin, x, runs = end, dropUpTo(x, end), dropUpTo(runs, end)
		}
	}
	return nil
}

// shownAddends is how many ranks a formula names.
const shownAddends = 16

// formula writes out how a sum is grouped.
func (j *judge) formula(id termID) string {
	left := shownAddends
	var write func(id termID, depth int) string
	write = func(id termID, depth int) string {
		switch t := j.algebra.terms[id]; {
		case t.kind == inputTerm:
			left--
			return fmt.Sprintf("r%d", j.buffers[t.left].name.Rank)
		case t.kind == quotientTerm:
			return write(t.left, depth)
		case left <= 0 || depth == shownAddends:
			return fmt.Sprintf("(%d ranks)", j.algebra.weights[id])
		default:
			x, y := t.left, t.right
			if j.algebra.weights[x] < j.algebra.weights[y] {
				x, y = y, x
			}
			return "(" + write(x, depth+1) + "+" + write(y, depth+1) + ")"
		}
	}
	return write(id, 0)
}
