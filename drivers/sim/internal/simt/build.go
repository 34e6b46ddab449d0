package simt

import (
	"fmt"
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/compiler/ir"
)

// The IR becomes closures, once for each machine, that hold their registers
// directly. None is called with an empty mask.
type (
	// statement runs in the lanes of k, and returns those that go on to the next.
	statement func(k mask) mask
	// scalarExpr returns a register that is valid until the statement ends.
	scalarExpr func(k mask) *register
	// valueExpr is the same for a value of any type.
	valueExpr func(k mask) []register
	// condition divides k into the lanes where it holds and those where it does not.
	condition func(k mask) (yes, no mask)
)

// function is a Go function in one machine. With no recursion, one frame is enough.
type function struct {
	vars []variable
	// results gathers what the lanes return. One return's values pass through returning.
	results, returning []register
	// returned is set once some lanes have returned from the current call.
	returned bool
	body     statement
}

type variable struct {
	registers []register
	// lanes is how many were active at the declaration. No others can read it,
	// so when as many assign to it, nothing of the old value needs keeping.
	lanes int
	// assigned is set if any statement changes it.
	assigned bool
}

// builder makes the closures of one function.
type builder struct {
	*machine
	source *ir.Func
	*function
	// temporaries counts those of the machine that the current statement uses.
	temporaries int
	// exits has the loops and blocks around the current statement.
	exits map[ir.Stmt]*exit
	// outermost is the least depth that a jump built so far leaves, where a return leaves 0.
	outermost int
	// barriers counts the statements built so far that may wait for the group.
	barriers int
	// counters are the variables that every lane that can still read them is about to assign.
	counters map[*ir.Var]bool
}

func (m *machine) function(source *ir.Func) *function {
	if f := m.functions[source]; f != nil {
		return f
	}
	f := &function{vars: make([]variable, len(source.Vars))}
	for i, v := range source.Vars {
		f.vars[i].registers = m.layouts.registers(v.T)
	}
	for _, t := range source.Results {
		f.results = append(f.results, m.layouts.registers(t)...)
	}
	for i := range f.results {
		f.results[i].temporary = true
	}
	f.returning = slices.Clone(f.results)
	b := &builder{machine: m, source: source, function: f, exits: map[ir.Stmt]*exit{}}
	f.body = b.list(source.Body)
	m.functions[source] = f
	return f
}

// temporary returns a register for a part of the current statement. Calls are
// statements of their own, so all statements can share the same few.
// Operands must be evaluated in the order in which they were built.
func (b *builder) temporary() *register {
	if b.temporaries == len(b.scratch) {
		b.scratch = append(b.scratch, &register{temporary: true})
	}
	b.temporaries++
	return b.scratch[b.temporaries-1]
}

func always(r *register) scalarExpr { return func(mask) *register { return r } }

func constant(bits int64) scalarExpr { return always(&register{bits: bits}) }

func (b *builder) scalar(e ir.Expr) scalarExpr {
	switch e := e.(type) {
	case *ir.Var:
		return always(&b.vars[e.Index].registers[0])
	case *ir.Const:
		return constant(e.Int64())
	case *ir.Coord:
		return b.coordinate(e)
	case *ir.Unary:
		if e.Op != ir.Not {
			return b.unary(e)
		}
	case *ir.Binary:
		if e.Op < ir.Eq {
			return b.binary(e)
		}
	case *ir.Convert:
		return b.convert(e)
	case *ir.Bitcast:
		return b.bitcast(e)
	case *ir.Math:
		return b.math(e)
	case *ir.Len:
		return part(b.value(e.X), sliceLen)
	case *ir.Cap:
		return part(b.value(e.X), sliceCap)
	case *ir.Select:
		return part(b.value(e), 0)
	case *ir.Index:
		if e.X.Type().Kind == ir.SliceKind {
			return b.load(e)
		}
		return part(b.value(e), 0)
	}
	return b.truth(b.condition(e))
}

func part(value valueExpr, i int) scalarExpr {
	return func(k mask) *register { return &value(k)[i] }
}

func (b *builder) coordinate(e *ir.Coord) scalarExpr {
	m, r := b.machine, &register{}
	switch e.Kind {
	case ir.Local:
		return always(&m.local[e.Axis])
	case ir.GroupSize:
		return always(&m.groupSize[e.Axis])
	case ir.Groups:
		return always(&m.groups[e.Axis])
	case ir.Group:
		return func(mask) *register {
			r.setBits(m.group[e.Axis])
			return r
		}
	}
	return func(mask) *register {
		r.setShifted(&m.local[e.Axis], m.group[e.Axis]*m.groupSize[e.Axis].bits)
		return r
	}
}

func (b *builder) value(e ir.Expr) valueExpr {
	fixed := func(registers []register) valueExpr { return func(mask) []register { return registers } }
	switch e := e.(type) {
	case *ir.Var:
		return fixed(b.vars[e.Index].registers)
	case *ir.Zero:
		if b.zeros[e.T] == nil {
			b.zeros[e.T] = b.layouts.registers(e.T)
		}
		return fixed(b.zeros[e.T])
	case *ir.SharedSlice:
		n := int64(e.Shared.Len)
		return fixed([]register{{bits: addressOf(b.program.sharedRegion[e.Shared])}, {bits: n}, {bits: n}})
	case *ir.Composite:
		return b.sequence(b.layouts.registers(e.T), e.Elems)
	case *ir.Reslice:
		return b.reslice(e)
	case *ir.Select:
		return b.read(b.locate(e), e.T)
	case *ir.Index:
		if e.X.Type().Kind == ir.ArrayKind {
			return b.read(b.locate(e), e.T)
		}
	}
	if e.Type().Kind != ir.ScalarKind {
		panic(fmt.Sprintf("no value for %T", e))
	}
	return b.sequence(b.layouts.registers(e.Type()), []ir.Expr{e})
}

// sequence evaluates expressions into consecutive registers.
func (b *builder) sequence(registers []register, list []ir.Expr) valueExpr {
	var parts []func(mask)
	rest := registers
	for _, e := range list {
		n := b.layouts.of(e.Type()).size
		parts, rest = append(parts, b.into(rest[:n], e)), rest[n:]
	}
	return func(k mask) []register {
		for _, evaluate := range parts {
			evaluate(k)
		}
		return registers
	}
}

// into evaluates e into registers whose old values do not matter.
func (b *builder) into(dst []register, e ir.Expr) func(mask) {
	m := b.machine
	defer func(before int) { b.temporaries = before }(b.temporaries)
	if e.Type().Kind == ir.ScalarKind {
		x := b.scalar(e)
		return func(k mask) { m.replace(&dst[0], x(k), k) }
	}
	x := b.value(e)
	return func(k mask) { m.replaceAll(dst, x(k), k) }
}

// local is a part of an array or a struct.
type local struct {
	whole valueExpr
	// variable is the one that whole reads, if it reads one.
	variable *ir.Var
	// The part starts at the register offset, plus chosen if that is not nil.
	offset int
	chosen scalarExpr
}

func (b *builder) locate(e ir.Expr) local {
	switch e := e.(type) {
	case *ir.Var:
		return local{whole: b.value(e), variable: e}
	case *ir.Select:
		l := b.locate(e.X)
		l.offset += b.layouts.of(e.X.Type()).offsets[e.Field]
		return l
	case *ir.Index:
		l, array, size := b.locate(e.X), e.X.Type(), b.layouts.of(e.T).size
		if c, ok := e.Index.(*ir.Const); ok && c.Bits < uint64(array.Len) {
			l.offset += int(c.Bits) * size
			return l
		}
		m, index, length := b.machine, b.scalar(e.Index), &register{bits: int64(array.Len)}
		chosen := func(k mask) *register {
			i := index(k)
			m.checkIndex(e, i, length, k)
			return i
		}
		if size != 1 {
			chosen = b.integerOp(ir.Mul, chosen, constant(int64(size)))
		}
		if l.chosen != nil {
			chosen = b.integerOp(ir.Add, l.chosen, chosen)
		}
		l.chosen = chosen
		return l
	}
	return local{whole: b.value(e)}
}

func (b *builder) read(l local, t *ir.Type) valueExpr {
	m, size := b.machine, b.layouts.of(t).size
	if l.chosen == nil {
		return func(k mask) []register { return l.whole(k)[l.offset:][:size] }
	}
	var picked []register
	return func(k mask) []register {
		among, chosen := l.whole(k)[l.offset:], l.chosen(k)
		if chosen.form == uniform {
			return among[chosen.bits:][:size]
		}
		if picked == nil {
			picked = m.layouts.registers(t)
		}
		choices := values[int64](m, chosen, k.hull())
		for i := range picked {
			if picked[i].narrow {
				pick[float32](m, &picked[i], among[i:], choices, k)
			} else {
				pick[int64](m, &picked[i], among[i:], choices, k)
			}
		}
		return picked
	}
}

func (b *builder) assign(s *ir.Assign) statement {
	if index, ok := s.Target.(*ir.Index); ok && index.X.Type().Kind == ir.SliceKind {
		return b.store(index, s.Value)
	}
	m, l := b.machine, b.locate(s.Target)
	v, isCounter := &b.vars[l.variable.Index], b.counters[l.variable]
	v.assigned = true
	if s.Value.Type().Kind == ir.ScalarKind && l.chosen == nil {
		dst, x := &v.registers[l.offset], b.scalar(s.Value)
		return func(k mask) mask {
			if isCounter || k.count() == v.lanes {
				m.replace(dst, x(k), k)
			} else {
				m.merge(dst, x(k), k)
			}
			return k
		}
	}
	x := b.value(s.Value)
	if l.chosen == nil {
		l.chosen = constant(0)
	}
	return func(k mask) mask {
		among, chosen, src := v.registers[l.offset:], l.chosen(k), x(k)
		switch {
		case chosen.form != uniform:
			m.dealAll(among, chosen, src, k)
		case isCounter || k.count() == v.lanes:
			m.replaceAll(among[chosen.bits:][:len(src)], src, k)
		default:
			m.mergeAll(among[chosen.bits:][:len(src)], src, k)
		}
		return k
	}
}

// setArgument gives a kernel's parameter its value, and returns the arguments that it did not take.
func setArgument(registers []register, p driver.Param, args []driver.Arg) ([]register, []driver.Arg) {
	if p.Kind == driver.ScalarParam {
		registers[0].setBits((&ir.Const{T: ir.Scalar(p.Type), Bits: args[0].Value.Bits}).Int64())
		return registers[1:], args[1:]
	}
	for _, field := range p.Fields {
		registers, args = setArgument(registers, field, args)
	}
	return registers, args
}
