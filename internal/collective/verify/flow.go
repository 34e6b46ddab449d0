package verify

import (
	"math"
	"slices"
	"sort"

	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// run is a range of bytes that have one symbolic value. It begins where the one before it ends.
type run struct {
	end int64
	value
}

// cell is the contents of a piece of a store that every access covers whole or not at all.
type cell struct {
	// runs is empty while the cell is unwritten. Its offsets are the store's.
	runs []run
	// writer is the event of the last write, and reach is that access's reach.
	writer event
	reach  int64
}

// flow is a symbolic execution of a program: it tracks which term each range of memory contains.
type flow struct {
	*memory
	algebra *algebra
	cells   [][]cell // of each store
	// outlasted means that a read went on for more rounds than the write before it, so the rounds cannot be folded.
	outlasted bool
}

// newFlow returns a flow in which only the inputs have been written.
func newFlow(m *memory) *flow {
	f := &flow{memory: m, algebra: newAlgebra(&m.budget), cells: make([][]cell, len(m.stores))}
	for i, s := range m.stores {
		f.cells[i] = slices.Repeat([]cell{{writer: noEvent, reach: math.MaxInt64}}, len(s.cuts))
	}
	for i, b := range m.buffers {
		if b.name.Buffer == schedule.Input && b.size > 0 {
			fill := access{lo: b.base, hi: b.base + b.size, reach: b.base + b.size, event: noEvent, buffer: int32(i)}
			fill.cell = m.stores[b.store].cellAt(b.base)
			f.write(&fill, []run{{b.size, value{term: f.algebra.input(i)}}})
		}
	}
	return f
}

// execute runs every copy and reduce, or those of round 0 if rounds are folded.
func (f *flow) execute() error {
	var result, operand, spare []run
	for i := 0; i < len(f.accesses); {
		first := &f.accesses[i]
		if i++; f.folded && !first.first {
			continue
		}
		result = f.read(first, result)
		for ; !f.accesses[i].write; i++ {
			operand = f.read(&f.accesses[i], operand)
			result, spare = f.combine(result, operand, spare), result
			if err := f.budget.check(); err != nil {
				return err
			}
		}
		if ref, _ := f.ref(first.event); f.p.task(ref).Divide {
			for j := range result {
				result[j].value = f.algebra.divide(result[j].value)
			}
		}
		for ; i < len(f.accesses) && f.accesses[i].event == first.event; i++ {
			f.write(&f.accesses[i], result)
			if err := f.budget.check(); err != nil {
				return err
			}
		}
	}
	return nil
}

// read returns what an access sees, with offsets from its own beginning. It reuses the memory of runs.
func (f *flow) read(a *access, runs []run) []run {
	runs = runs[:0]
	store := f.storeOf(a)
	cuts, cells := f.stores[store].cuts, f.cells[store]
	for c := a.cell; cuts[c] < a.hi; c++ {
		f.outlasted = f.outlasted || a.reach > cells[c].reach
		contents := cells[c].runs
		if len(contents) == 0 {
			runs = extend(runs, run{end: min(cuts[c+1], a.hi) - a.lo})
		}
		// Only the check of the result reads part of a cell.
		if cuts[c] < a.lo {
			contents = contents[sort.Search(len(contents), func(i int) bool { return contents[i].end > a.lo }):]
		}
		for _, r := range contents {
			runs = extend(runs, run{min(r.end, a.hi) - a.lo, r.shifted(a.lo)})
			f.budget.visits++
			if r.end >= a.hi {
				break
			}
		}
		f.budget.visits++
	}
	return runs
}

func (f *flow) write(a *access, runs []run) {
	store := f.storeOf(a)
	cuts, cells := f.stores[store].cuts, f.cells[store]
	for c := a.cell; cuts[c] < a.hi; c++ {
		contents := cells[c].runs[:0]
		for end := cuts[c]; end < cuts[c+1]; {
			end = runs[0].end + a.lo
			contents = append(contents, run{min(end, cuts[c+1]), runs[0].shifted(-a.lo)})
			if end <= cuts[c+1] {
				runs = runs[1:]
			}
		}
		f.budget.visits += len(contents)
		f.budget.kept += cap(contents) - cap(cells[c].runs)
		cells[c] = cell{contents, a.event, a.reach}
	}
}

// combine returns the elementwise sum of two ranges of equal length. It reuses the memory of sum.
func (f *flow) combine(x, y, sum []run) []run {
	sum = sum[:0]
	for len(x) > 0 {
		end := min(x[0].end, y[0].end)
		sum = extend(sum, run{end, f.algebra.add(x[0].value, y[0].value)})
		x, y = dropUpTo(x, end), dropUpTo(y, end)
	}
	f.budget.visits += len(sum)
	return sum
}

// dropUpTo drops the first run if it goes no further than end.
func dropUpTo(runs []run, end int64) []run {
	if runs[0].end == end {
		return runs[1:]
	}
	return runs
}

// extend appends a run, or lengthens the last if it has the same value.
func extend(runs []run, r run) []run {
	if last := len(runs) - 1; last >= 0 && runs[last].value == r.value {
		runs[last].end = r.end
		return runs
	}
	return append(runs, r)
}
