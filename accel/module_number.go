package accel

import (
	"fmt"
	"math"
	"reflect"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/kernel"
)

// scalarBits returns a Go scalar's bits as a driver.Scalar has them.
func scalarBits(v reflect.Value, t driver.Type) uint64 {
	switch {
	case v.CanInt():
		return truncate(uint64(v.Int()), t)
	case v.CanUint():
		return v.Uint()
	case t == driver.Float32:
		return uint64(math.Float32bits(float32(v.Float())))
	case t == driver.Float64:
		return math.Float64bits(v.Float())
	case t != driver.Bool:
		return v.Field(0).Uint() // the bits of a 16-bit float
	case v.Bool():
		return 1
	}
	return 0
}

func truncate(bits uint64, t driver.Type) uint64 { return bits & (math.MaxUint64 >> (64 - 8*t.Size())) }

// number represents the value of any scalar type exactly.
type number struct {
	isFloat   bool
	float     float64
	negative  bool
	magnitude uint64
}

func (n number) String() string {
	switch {
	case n.isFloat:
		return fmt.Sprint(n.float)
	case n.negative:
		return fmt.Sprint("-", n.magnitude)
	}
	return fmt.Sprint(n.magnitude)
}

func isSigned(t driver.Type) bool { return t >= driver.Int8 && t <= driver.Int64 }

func isFloat(t driver.Type) bool { return t >= driver.Float16 && t <= driver.Float64 }

func numberOf(v driver.Scalar) number {
	switch v.Type {
	case driver.Float16:
		return number{isFloat: true, float: float64(kernel.Float16FromBits(uint16(v.Bits)).Float32())}
	case driver.BFloat16:
		return number{isFloat: true, float: float64(kernel.BFloat16FromBits(uint16(v.Bits)).Float32())}
	case driver.Float32:
		return number{isFloat: true, float: float64(math.Float32frombits(uint32(v.Bits)))}
	case driver.Float64:
		return number{isFloat: true, float: math.Float64frombits(v.Bits)}
	}
	if isSigned(v.Type) && v.Bits>>(8*v.Type.Size()-1) != 0 {
		return number{negative: true, magnitude: truncate(-v.Bits, v.Type)}
	}
	return number{magnitude: v.Bits}
}

// convert returns a scalar as another type, and whether its value fits that.
func convert(v driver.Scalar, to driver.Type) (driver.Scalar, bool) {
	if v.Type == driver.Bool || to == driver.Bool || to.Size() == 0 {
		return v, false
	}
	n := numberOf(v)
	if isFloat(to) {
		return n.toFloat(to)
	}
	if n.isFloat {
		abs := math.Abs(n.float)
		if abs != math.Trunc(abs) || abs >= 1<<64 { // a NaN fails the first test
			return v, false
		}
		n = number{negative: n.float < 0, magnitude: uint64(abs)}
	}
	limit := truncate(math.MaxUint64, to)
	if isSigned(to) {
		limit /= 2
	}
	if n.negative {
		return driver.Scalar{Type: to, Bits: truncate(-n.magnitude, to)}, isSigned(to) && n.magnitude <= limit+1
	}
	return driver.Scalar{Type: to, Bits: n.magnitude}, n.magnitude <= limit
}

// toFloat rounds n to a float type, and reports whether it fits: a finite number must stay finite.
func (n number) toFloat(to driver.Type) (driver.Scalar, bool) {
	f := n.float
	if !n.isFloat {
		if f = float64(n.magnitude); n.negative {
			f = -f
		}
	}
	v := driver.Scalar{Type: to}
	switch to {
	case driver.Float16:
		v.Bits = uint64(kernel.ToFloat16(float32(f)).Bits())
	case driver.BFloat16:
		v.Bits = uint64(kernel.ToBFloat16(float32(f)).Bits())
	case driver.Float32:
		v.Bits = uint64(math.Float32bits(float32(f)))
	default:
		v.Bits = math.Float64bits(f)
	}
	return v, math.IsInf(f, 0) || !math.IsInf(numberOf(v).float, 0)
}
