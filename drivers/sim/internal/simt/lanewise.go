package simt

import (
	"math"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/drivers/sim/internal/reduce"
	"github.com/accelkit/accelkit/internal/compiler/ir"
)

// These loops do one operation over neighbouring lanes. The operands are at least as long as the result.
type (
	unaryLoop[To, From number] func(to []To, x []From)
	binaryLoop[T number]       func(to, x, y []T)
)

// arithmetic returns the loop of an operator that integers and floats share, reading the lanes as type As.
func arithmetic[As element, T number](op ir.BinaryOp) binaryLoop[T] {
	switch op {
	case ir.Add:
		return add[T]
	case ir.Sub:
		return subtract[T]
	case ir.Mul:
		return multiply[T]
	case ir.Div:
		return divide[As, T]
	case ir.Min:
		return least[As, T]
	}
	return greatest[As, T]
}

// floatLoop is arithmetic, with the processor's vector instructions where they pay.
func floatLoop[T float32 | float64](t *ir.Type, op ir.BinaryOp) binaryLoop[T] {
	const worthwhile = 16
	plain := arithmetic[T, T](op)
	reduction, ok := map[ir.BinaryOp]driver.Op{ir.Add: driver.Sum, ir.Mul: driver.Prod}[op]
	if !ok {
		return plain
	}
	vector := reduce.For(t.Scalar, reduction)
	return func(to, x, y []T) {
		if n := len(to); n < worthwhile {
			plain(to, x, y)
		} else {
			vector(bytesOf(to), bytesOf(x[:n]), bytesOf(y[:n]))
		}
	}
}

func add[T number](to, x, y []T) {
	x, y = x[:len(to)], y[:len(to)]
	for i := range to {
		to[i] = x[i] + y[i]
	}
}

func multiply[T number](to, x, y []T) {
	x, y = x[:len(to)], y[:len(to)]
	for i := range to {
		to[i] = x[i] * y[i]
	}
}

func subtract[T number](to, x, y []T) {
	x, y = x[:len(to)], y[:len(to)]
	for i := range to {
		to[i] = x[i] - y[i]
	}
}

func divide[As element, T number](to, x, y []T) {
	x, y = x[:len(to)], y[:len(to)]
	for i := range to {
		to[i] = T(As(x[i]) / As(y[i]))
	}
}

func least[As element, T number](to, x, y []T) {
	x, y = x[:len(to)], y[:len(to)]
	for i := range to {
		to[i] = T(min(As(x[i]), As(y[i])))
	}
}

func greatest[As element, T number](to, x, y []T) {
	x, y = x[:len(to)], y[:len(to)]
	for i := range to {
		to[i] = T(max(As(x[i]), As(y[i])))
	}
}

// integerLoop returns the loop of any integer operator. A shift reads its count as unsigned.
func integerLoop[As int64 | uint64](op ir.BinaryOp) binaryLoop[int64] {
	switch op {
	case ir.Rem:
		return func(to, x, y []int64) {
			for i := range to {
				to[i] = int64(As(x[i]) % As(y[i]))
			}
		}
	case ir.And:
		return func(to, x, y []int64) {
			for i := range to {
				to[i] = x[i] & y[i]
			}
		}
	case ir.Or:
		return func(to, x, y []int64) {
			for i := range to {
				to[i] = x[i] | y[i]
			}
		}
	case ir.Xor:
		return func(to, x, y []int64) {
			for i := range to {
				to[i] = x[i] ^ y[i]
			}
		}
	case ir.AndNot:
		return func(to, x, y []int64) {
			for i := range to {
				to[i] = x[i] &^ y[i]
			}
		}
	case ir.Shl:
		return func(to, x, y []int64) {
			for i := range to {
				to[i] = x[i] << uint64(y[i])
			}
		}
	case ir.Shr:
		return func(to, x, y []int64) {
			for i := range to {
				to[i] = int64(As(x[i]) >> uint64(y[i]))
			}
		}
	}
	return arithmetic[As, int64](op)
}

func negate[T number](to, x []T) {
	for i := range to {
		to[i] = -x[i]
	}
}

// cast converts through the type Via.
func cast[Via element, To, From number](to []To, x []From) {
	x = x[:len(to)]
	for i := range to {
		to[i] = To(Via(x[i]))
	}
}

// saturate converts floats to an integer type with the given limits. The greatest is read as unsigned.
func saturate[From float32 | float64](least, greatest int64) unaryLoop[int64, From] {
	// Each limit is exact as a float, or rounds to the power of two just past it.
	lo, hi := float64(least), float64(uint64(greatest))
	return func(to []int64, x []From) {
		for i := range to {
			switch f := float64(x[i]); {
			case math.IsNaN(f):
				to[i] = 0
			case f <= lo:
				to[i] = least
			case f >= hi:
				to[i] = greatest
			case f >= 1<<63:
				to[i] = int64(uint64(f))
			default:
				to[i] = int64(f)
			}
		}
	}
}

// each applies a function lane by lane.
func each[To, From number](f func(From) To) unaryLoop[To, From] {
	return func(to []To, x []From) {
		for i := range to {
			to[i] = f(x[i])
		}
	}
}
