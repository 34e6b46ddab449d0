package simt

import (
	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/compiler/ir"
	"github.com/accelkit/accelkit/internal/shadow"
)

// region is an array that slices can refer to: a buffer argument, or shared memory.
type region struct {
	bytes  []byte
	shared bool
	// view is nil unless the launch is strict.
	view *shadow.View
}

// A slice's address is its region's number and the index of its first element there, in one integer.
const regionShift = 44

func addressOf(region int) int64 { return int64(region) << regionShift }

// place is the elements that some lanes access: base plus index, in one region.
type place struct {
	*region
	base  int64
	index *register
}

// access is an Index of a slice, ready to run. Bounds are checked even under
// //accel:nobounds: the simulator is where a wrong index should be found.
type access struct {
	*machine
	source       *ir.Index
	op           shadow.Op
	slice        valueExpr
	index        scalarExpr
	sum          *register
	mine, others mask
}

func (b *builder) access(e *ir.Index, kind shadow.Kind) *access {
	op := shadow.Op{Access: shadow.Access{Line: b.program.lineNumbers[lineOf(e.Pos)], Kind: kind}, MustBeWritten: kind != shadow.Write}
	return &access{machine: b.machine, source: e, op: op, slice: b.value(e.X), index: b.scalar(e.Index), sum: b.temporary()}
}

// run checks the access and calls do for it: once, unless the lanes' slices are of different regions.
func (a *access) run(k mask, do func(place, mask)) {
	slice, index := a.slice(k), a.index(k)
	a.checkIndex(a.source, index, &slice[sliceLen], k)
	address := &slice[sliceAddress]
	if address.form == uniform {
		number := address.bits >> regionShift
		a.visit(place{&a.regions[number], address.bits - addressOf(int(number)), index}, k, do)
		return
	}
	sum := a.integerOp(ir.Add, a.sum, address, index, k)
	for len(k) > 0 {
		number := int(a.lane(sum, k[0].lo) >> regionShift)
		// Regions are numbered in any order, so the others lie on both sides.
		below, rest := a.compareIntegers(&a.checked, ir.Lt, false, sum, a.bound(addressOf(number)), k)
		a.mine, a.spare = append(a.mine[:0], rest...), append(a.spare[:0], below...)
		mine, above := a.compareIntegers(&a.checked, ir.Lt, false, sum, a.bound(addressOf(number+1)), a.mine)
		a.others = union(a.others, a.spare, above)
		a.mine = append(a.mine[:0], mine...)
		a.visit(place{&a.regions[number], -addressOf(number), sum}, a.mine, do)
		k = a.others
	}
}

// bound returns a register with a uniform value, until the next call.
func (m *machine) bound(value int64) *register {
	m.limit.setBits(value)
	return &m.limit
}

// lane returns an integer's value in one active lane.
func (m *machine) lane(r *register, lane int) int64 {
	if r.form == varying {
		return values[int64](m, r, span{lane, lane + 1})[lane]
	}
	return m.at(r, lane)
}

func (a *access) visit(p place, k mask, do func(place, mask)) {
	if p.view != nil {
		if found := a.watch(p, k); found != nil {
			panic(a.explain(found, p, k))
		}
	}
	do(p, k)
}

// watch shows an access to strict mode.
func (a *access) watch(p place, k mask) *shadow.Finding {
	if p.index.form == varying {
		indexes := values[int64](a.machine, p.index, k.hull())
		for _, s := range k {
			if found := p.view.Scatter(a.op, s.lo, p.base, indexes[s.lo:s.hi]); found != nil {
				return found
			}
		}
		return a.watcher.Flush()
	}
	for _, row := range a.split(p.index, k) {
		if found := p.view.Stride(a.op, row.lo, row.hi-row.lo, p.base+row.first, p.index.steps[0]); found != nil {
			return found
		}
	}
	return a.watcher.Flush()
}

func (m *machine) checkIndex(e *ir.Index, index, length *register, k mask) {
	if lo, hi, known := m.bounds(index); known && length.form == uniform && lo >= 0 && hi < length.bits {
		return
	}
	if index.form == affine && length.form != varying {
		// Inactive lanes may be negative, which would make the unsigned comparison go lane by lane.
		negative, _ := m.compareIntegers(&m.checked, ir.Lt, false, index, m.bound(0), k)
		if len(negative) == 0 {
			if _, past := m.compareIntegers(&m.checked, ir.Lt, false, index, length, k); len(past) == 0 {
				return
			}
		}
	}
	if _, outside := m.compareIntegers(&m.checked, ir.Lt, true, index, length, k); len(outside) > 0 {
		lane := outside[0].lo
		panic(m.fault(e.Pos, lane, "index out of range [%d] with length %d", m.lane(index, lane), m.lane(length, lane)))
	}
}

func (b *builder) reslice(e *ir.Reslice) valueExpr {
	m, x, out := b.machine, b.value(e.X), b.layouts.registers(e.T)
	var given [3]scalarExpr
	for i, bound := range []ir.Expr{e.Low, e.High, e.Max} {
		if bound != nil {
			given[i] = b.scalar(bound)
		}
	}
	// check requires lo <= hi. Comparing them as unsigned catches a negative lo.
	check := func(bounds string, lo, hi *register, k mask) {
		if wrong, _ := m.compareIntegers(&m.checked, ir.Lt, true, hi, lo, k); len(wrong) > 0 {
			lane := wrong[0].lo
			panic(m.fault(e.Pos, lane, "slice bounds out of range "+bounds, m.lane(lo, lane), m.lane(hi, lane)))
		}
	}
	zero := &register{}
	return func(k mask) []register {
		slice := x(k)
		bounds := [3]*register{zero, &slice[sliceLen], &slice[sliceCap]}
		for i, bound := range given {
			if bound != nil {
				bounds[i] = bound(k)
			}
		}
		low, high, limit := bounds[0], bounds[1], bounds[2]
		if e.Max == nil {
			check("[:%d] with capacity %d", high, limit, k)
			check("[%d:%d]", low, high, k)
		} else {
			check("[::%d] with capacity %d", limit, &slice[sliceCap], k)
			check("[:%d:%d]", high, limit, k)
			check("[%d:%d:]", low, high, k)
		}
		m.integerOp(ir.Add, &out[sliceAddress], &slice[sliceAddress], low, k)
		m.integerOp(ir.Sub, &out[sliceLen], high, low, k)
		m.integerOp(ir.Sub, &out[sliceCap], limit, low, k)
		return out
	}
}

// mover moves elements of one type between memory and a register.
type mover interface {
	// load reads into out. If the lanes of k are all that the statement has, whole is set.
	load(m *machine, out *register, p place, k mask, whole bool)
	store(m *machine, x *register, p place, k mask)
	update(m *machine, op ir.AtomicOp, old, expected, x *register, p place, k mask)
}

// moves is the mover of elements E, which registers hold as T.
type moves[E element, T number] struct{}

var movers = map[driver.Type]mover{
	driver.Int8: moves[int8, int64]{}, driver.Int16: moves[int16, int64]{}, driver.Int32: moves[int32, int64]{},
	driver.Uint8: moves[uint8, int64]{}, driver.Uint16: moves[uint16, int64]{}, driver.Uint32: moves[uint32, int64]{},
	driver.Int64: moves[int64, int64]{}, driver.Uint64: moves[int64, int64]{},
	driver.Float16: moves[uint16, int64]{}, driver.BFloat16: moves[uint16, int64]{},
	driver.Float32: moves[float32, float32]{}, driver.Float64: moves[float64, float64]{},
}

func (b *builder) load(e *ir.Index) scalarExpr {
	m, a, out, mover := b.machine, b.access(e, shadow.Read), b.temporary(), movers[e.T.Scalar]
	var lanes int
	load := func(p place, k mask) { mover.load(m, out, p, k, k.count() == lanes) }
	return func(k mask) *register {
		lanes = k.count()
		a.run(k, load)
		return out
	}
}

func (b *builder) store(target *ir.Index, value ir.Expr) statement {
	m, x, a, mover := b.machine, b.scalar(value), b.access(target, shadow.Write), movers[target.T.Scalar]
	var stored *register
	store := func(p place, k mask) { mover.store(m, stored, p, k) }
	return func(k mask) mask {
		stored = x(k)
		a.run(k, store)
		return k
	}
}

func (moves[E, T]) load(m *machine, out *register, p place, k mask, whole bool) {
	memory := elements[E](p.bytes)
	switch {
	case p.index.form == varying:
		to, indexes := result[T](m, out), values[int64](m, p.index, k.hull())
		for _, s := range k {
			to := to[s.lo:s.hi]
			for i, index := range indexes[s.lo:s.hi] {
				to[i] = T(memory[p.base+index])
			}
		}
		return
	case p.index.form == uniform && whole:
		uniformResult[T](out)[0] = T(memory[p.base+p.index.bits])
		return
	}
	rows, step := m.split(p.index, k), p.index.steps[0]
	direct, isDirect := same[T](memory)
	if origin := p.base + rows[0].first - int64(rows[0].lo); isDirect && whole && step == 1 && len(rows) == 1 && origin >= 0 {
		lend(out, direct[origin:origin+int64(rows[0].hi)])
		return
	}
	all := result[T](m, out)
	for _, row := range rows {
		switch to, at := all[row.lo:row.hi], p.base+row.first; {
		case step == 0:
			fill(to, T(memory[at]))
		case step == 1 && isDirect:
			copy(to, direct[at:at+int64(len(to))])
		default:
			for i := range to {
				to[i] = T(memory[at])
				at += step
			}
		}
	}
}

func (moves[E, T]) store(m *machine, x *register, p place, k mask) {
	memory, all := elements[E](p.bytes), values[T](m, x, k.hull())
	if p.index.form == varying {
		indexes := values[int64](m, p.index, k.hull())
		for _, s := range k {
			from := all[s.lo:s.hi]
			for i, index := range indexes[s.lo:s.hi] {
				memory[p.base+index] = E(from[i])
			}
		}
		return
	}
	direct, isDirect := same[T](memory)
	for _, row := range m.split(p.index, k) {
		from, at, step := all[row.lo:row.hi], p.base+row.first, p.index.steps[0]
		if step == 1 && isDirect {
			copy(direct[at:at+int64(len(from))], from)
			continue
		}
		for _, v := range from {
			memory[at] = E(v)
			at += step
		}
	}
}
