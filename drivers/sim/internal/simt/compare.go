package simt

import (
	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/compiler/ir"
)

func (b *builder) condition(e ir.Expr) condition {
	// A condition leaves only masks behind.
	defer func(before int) { b.temporaries = before }(b.temporaries)
	switch e := e.(type) {
	case *ir.Unary:
		return negated(b.condition(e.X))
	case *ir.Binary:
		switch e.Op {
		case ir.LogicalAnd:
			return both(b.condition(e.X), b.condition(e.Y))
		case ir.LogicalOr:
			return negated(both(negated(b.condition(e.X)), negated(b.condition(e.Y))))
		case ir.Gt:
			return b.comparison(e.X.Type(), ir.Lt, b.scalar(e.Y), b.scalar(e.X))
		case ir.Le, ir.Ge:
			lesser, greater := e.X, e.Y
			if e.Op == ir.Ge {
				lesser, greater = e.Y, e.X
			}
			if e.X.Type().IsFloat() {
				return b.comparison(e.X.Type(), ir.Le, b.scalar(lesser), b.scalar(greater))
			}
			return negated(b.comparison(e.X.Type(), ir.Lt, b.scalar(greater), b.scalar(lesser)))
		}
		return b.comparison(e.X.Type(), e.Op, b.scalar(e.X), b.scalar(e.Y))
	}
	return b.comparison(ir.Bool, ir.Ne, b.scalar(e), constant(0))
}

func negated(c condition) condition {
	return func(k mask) (mask, mask) {
		yes, no := c(k)
		return no, yes
	}
}

func both(first, second condition) condition {
	var either mask
	return func(k mask) (mask, mask) {
		yes, no := first(k)
		if len(yes) == 0 {
			return nil, k
		}
		yes, alsoNo := second(yes)
		if len(no) == 0 {
			return yes, alsoNo
		}
		either = union(either, no, alsoNo)
		return yes, either
	}
}

// boolValue turns a condition into a value, 1 or 0.
func (b *builder) boolValue(c condition) scalarExpr {
	m, out := b.machine, b.temporary()
	return func(k mask) *register {
		switch yes, no := c(k); {
		case len(yes) == 0:
			out.setBits(0)
		case len(no) == 0:
			out.setBits(1)
		default:
			to := result[int64](m, out)
			clear(to[k.hull().lo:k.hull().hi])
			for _, s := range yes {
				fill(to[s.lo:s.hi], 1)
			}
		}
		return out
	}
}

// comparison takes ==, !=, < and, for floats, <=.
func (b *builder) comparison(t *ir.Type, op ir.BinaryOp, x, y scalarExpr) condition {
	switch {
	case op == ir.Ne:
		return negated(b.comparison(t, ir.Eq, x, y))
	case t.Scalar == driver.Float32:
		return compareFloats[float32](b.machine, op, x, y)
	case t.Scalar == driver.Float64:
		return compareFloats[float64](b.machine, op, x, y)
	}
	m, p, unsigned := b.machine, &divergence{}, t.Scalar == driver.Uint64
	if op != ir.Lt || unsigned {
		return func(k mask) (mask, mask) { return m.compareIntegers(p, op, unsigned, x(k), y(k), k) }
	}
	// Nearly every loop and guard is one of these cases.
	return func(k mask) (mask, mask) {
		switch x, y := x(k), y(k); {
		case x.form == uniform && y.form == uniform:
			return uniformBranch(k, x.bits < y.bits)
		case x.unitStride && y.form == uniform && len(k) == 1 && fitsAffine(y.bits):
			return p.splitAt(k, int(y.bits-x.bits))
		case y.unitStride && x.form == uniform && len(k) == 1 && fitsAffine(x.bits):
			no, yes := p.splitAt(k, int(x.bits-y.bits)+1)
			return yes, no
		default:
			return m.compareIntegers(p, op, false, x, y, k)
		}
	}
}

func compareScalars[T element](op ir.BinaryOp, x, y T) bool {
	return x < y && op != ir.Eq || x == y && op != ir.Lt
}

func compareFloats[T float32 | float64](m *machine, op ir.BinaryOp, x, y scalarExpr) condition {
	p := &divergence{}
	return func(k mask) (mask, mask) {
		x, y := x(k), y(k)
		if x.form == uniform && y.form == uniform {
			return uniformBranch(k, compareScalars(op, scalar[T](x)[0], scalar[T](y)[0]))
		}
		return compareLanes[T](p, op, values[T](m, x, k.hull()), values[T](m, y, k.hull()), k)
	}
}

// compareLanes compares x and y as values of the type As.
func compareLanes[As element, T number](p *divergence, op ir.BinaryOp, x, y []T, k mask) (yes, no mask) {
	p.reset()
	for _, s := range k {
		x, y := x[:s.hi], y[:s.hi]
		start, was := s.lo, compareScalars(op, As(x[s.lo]), As(y[s.lo]))
		for i := s.lo + 1; i < len(x); i++ {
			if compareScalars(op, As(x[i]), As(y[i])) != was {
				p.add(start, i, was)
				start, was = i, !was
			}
		}
		p.add(start, s.hi, was)
	}
	return p.yes, p.no
}

// compareIntegers tests x == y or x < y.
func (m *machine) compareIntegers(p *divergence, op ir.BinaryOp, unsigned bool, x, y *register, k mask) (yes, no mask) {
	if x.form == uniform && y.form == uniform {
		if unsigned {
			return uniformBranch(k, compareScalars(op, uint64(x.bits), uint64(y.bits)))
		}
		return uniformBranch(k, compareScalars(op, x.bits, y.bits))
	}
	xLo, xHi, xKnown := x.bounds()
	yLo, yHi, yKnown := y.bounds()
	switch hull := k.hull(); {
	case unsigned && (!xKnown || !yKnown || xLo < 0 || yLo < 0):
		return compareLanes[uint64](p, op, values[int64](m, x, hull), values[int64](m, y, hull), k)
	case !xKnown || !yKnown:
		return compareLanes[int64](p, op, values[int64](m, x, hull), values[int64](m, y, hull), k)
	case xHi < yLo:
		return uniformBranch(k, op == ir.Lt)
	case xLo > yHi:
		return nil, k
	}

	// The difference is affine too, so along a row its sign changes at most once.
	difference := register{bits: x.bits - y.bits, steps: steps{x.steps.x - y.steps.x, x.steps.y - y.steps.y, x.steps.z - y.steps.z}}
	p.reset()
	for _, row := range m.splitRows(&difference, k) {
		first, step, before := row.first, difference.steps.x, op == ir.Lt
		if step == 0 {
			p.add(row.lo, row.hi, compareScalars(op, first, 0))
			continue
		}
		if step < 0 {
			first, step, before = -first, -step, false
		}
		// Now the lanes before zero are negative, and those from positive on are positive.
		zero, positive := row.lo, row.lo
		if first <= 0 {
			whole, rest := -first/step, -first%step
			positive += int(min(whole+1, int64(row.hi-row.lo)))
			if zero = positive; rest == 0 && whole < int64(row.hi-row.lo) {
				zero--
			}
		}
		p.add(row.lo, zero, before)
		p.add(zero, positive, op == ir.Eq)
		p.add(positive, row.hi, op == ir.Lt && !before)
	}
	return p.yes, p.no
}
