package verify

import (
	"fmt"
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/ranks"
)

// resultChecker compares the outputs of a flow with the expectations.
type resultChecker struct {
	*flow
	// complete caches whether a term is the whole reduction of all inputs at one offset.
	complete map[termID]bool
	runs     []run
}

// checkResult runs the program and finds a wrong result, or sums in different orders.
func (m *memory) checkResult() (*Finding, error) {
	if m.p.Operation.Kind == driver.Barrier {
		return m.checkBarrier()
	}
	c := resultChecker{flow: newFlow(m), complete: map[termID]bool{}}
	if err := c.execute(); err != nil {
		return nil, err
	}
	f, err := c.checkOutputs()
	if f == nil && err == nil && m.p.Operation.Kind == driver.AllReduce {
		f = c.checkGrouping()
	}
	if m.folded && c.outlasted {
		return nil, errIrregular
	}
	return f, err
}

// output returns what an expectation's range contains. The result is valid until the next call.
func (c *resultChecker) output(w expectation) []run {
	a := c.reading(w)
	a.cell = c.stores[c.storeOf(&a)].cellAt(a.lo)
	c.runs = c.read(&a, c.runs)
	return c.runs
}

// mismatch is the first range that is wrong for one root, and how close the outputs came to being right for that root.
type mismatch struct {
	expectation
	begin int64 // of the run, within the expectation
	run
	root, ranges int
	closeness    float64
}

// checkOutputs returns nil if the outputs are right for any root, and otherwise the mismatch for the root that came closest.
func (c *resultChecker) checkOutputs() (*Finding, error) {
	var best mismatch
	for i, root := range c.roots() {
		var first mismatch
		var closeness float64
		for w := range c.expectations(root) {
			begin := int64(0)
			for _, r := range c.output(w) {
				inputs := min(int(c.algebra.weights[r.term]), len(c.p.Plans))
				if c.satisfies(r.value, w) {
					inputs = 2 * len(c.p.Plans)
				} else if first.ranges++; first.ranges == 1 {
					first.expectation, first.begin, first.run = w, begin, r
				}
				closeness += float64(inputs) * float64(r.end-begin)
				begin = r.end
			}
			if err := c.budget.check(); err != nil {
				return nil, err
			}
		}
		if first.ranges == 0 {
			return nil, nil
		}
		if first.root, first.closeness = root, closeness; i == 0 || closeness > best.closeness {
			best = first
		}
	}
	return c.report(best), nil
}

func (c *resultChecker) satisfies(v value, w expectation) bool {
	if v.term == unwritten || v.shift != w.from {
		return false
	}
	if w.source != everyInput {
		return c.algebra.terms[v.term] == term{kind: inputTerm, left: termID(w.source)}
	}
	complete, known := c.complete[v.term]
	if !known {
		complete = int(c.algebra.weights[v.term]) == len(c.p.Plans) && c.flawInSum(value{term: v.term}, 0, 1) == ""
		c.complete[v.term] = complete
	}
	return complete
}

// flawInSum says how a value differs from the reduction of size bytes at an offset of every input, or
// returns "". The value's shift is the offset that it really has.
func (c *resultChecker) flawInSum(v value, offset, size int64) string {
	n := len(c.p.Plans)
	averages := c.p.Operation.Op == driver.Avg && n > 1
	top := c.algebra.terms[v.term]
	if averages && top.kind == quotientTerm {
		v.term = top.left
	}
	seen := make([]bool, n)
	// Among n+1 addends one must be wrong.
	for _, a := range c.algebra.addends(v, n+1) {
		rank := c.buffers[a.buffer].name.Rank
		switch {
		case a.shift != offset:
			return "includes " + c.inputName(a.buffer, a.shift, size) + ", which is misplaced"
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

func (c *resultChecker) inputName(buffer int, offset, size int64) string {
	lo := c.buffers[buffer].base + offset
	return c.rangeName(buffer, lo, lo+size)
}

// describeRange names the bytes of an expectation from begin up to end, and the task that wrote the first of them.
func (c *resultChecker) describeRange(w expectation, begin, end int64) (name string, writer []Ref) {
	b := c.buffers[w.buffer]
	lo := b.base + w.offset + begin
	if e := c.cells[b.store][c.stores[b.store].cellAt(lo)].writer; e != noEvent {
		ref, _ := c.ref(e)
		writer = []Ref{ref}
	}
	return c.rangeName(w.buffer, lo, lo+end-begin), writer
}

func (c *resultChecker) report(m mismatch) *Finding {
	name, writer := c.describeRange(m.expectation, m.begin, m.end)
	contents, from, size := m.shifted(m.begin), m.from+m.begin, m.end-m.begin
	wanted := fmt.Sprintf("the reduction of every input at %d", from)
	if m.source != everyInput {
		wanted = c.inputName(m.source, from, size)
	}

	var flaw string
	switch t := c.algebra.terms[contents.term]; {
	case contents.term == unwritten && writer == nil:
		flaw = "is never written; it should hold " + wanted
	case contents.term == unwritten:
		flaw = "comes from memory that nothing wrote; it should hold " + wanted
	case m.source == everyInput:
		flaw = c.flawInSum(contents, from, size)
	case t.kind == inputTerm:
		flaw = "holds " + c.inputName(int(t.left), contents.shift, size) + "; it should hold " + wanted
	default:
		flaw = "holds a sum; it should hold " + wanted
	}

	f := fault(WrongResult, writer, "%s %s", name, flaw)
	f.Ranks = []int{c.buffers[m.buffer].name.Rank}
	if writer != nil {
		f.Detail += "; last written by " + c.p.Names().Task(writer[0])
	}
	if m.ranges > 1 {
		f.Detail += fmt.Sprintf("; %d ranges are wrong in all", m.ranges)
	}
	if len(c.roots()) > 1 {
		f.Detail = fmt.Sprintf("no root fits; with rank %d, the nearest, %s", m.root, f.Detail)
	}
	return f
}

// checkGrouping finds a range of an all-reduce whose sum is not the same term on all ranks.
func (c *resultChecker) checkGrouping() *Finding {
	var first expectation
	var model []run
	for w := range c.expectations(0) {
		runs := c.output(w)
		if model == nil {
			first, model = w, slices.Clone(runs)
		}
		for begin, x := int64(0), model; len(x) > 0; {
			end := min(x[0].end, runs[0].end)
			if x[0].term != runs[0].term {
				a, writersA := c.describeRange(first, begin, end)
				b, writersB := c.describeRange(w, begin, end)
				return fault(OrderDiffers, append(writersA, writersB...), "%s is %s but %s is %s, so their floats can differ",
					a, c.formula(x[0].term), b, c.formula(runs[0].term))
			}
			begin, x, runs = end, dropUpTo(x, end), dropUpTo(runs, end)
		}
	}
	return nil
}

// shownAddends is how many ranks a formula names.
const shownAddends = 16

// formula writes out how a sum is grouped.
func (c *resultChecker) formula(id termID) string {
	left := shownAddends
	var write func(id termID, depth int) string
	write = func(id termID, depth int) string {
		switch t := c.algebra.terms[id]; {
		case t.kind == inputTerm:
			left--
			return fmt.Sprintf("r%d", c.buffers[t.left].name.Rank)
		case t.kind == quotientTerm:
			return write(t.left, depth)
		case left <= 0 || depth == shownAddends:
			return fmt.Sprintf("(%d ranks)", c.algebra.weights[id])
		default:
			x, y := t.left, t.right
			if c.algebra.weights[x] < c.algebra.weights[y] {
				x, y = y, x
			}
			return "(" + write(x, depth+1) + "+" + write(y, depth+1) + ")"
		}
	}
	return write(id, 0)
}
