package simt

import (
	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/compiler/ir"
)

// A value takes one register for each scalar in it, depth first. A slice takes three.
const (
	sliceAddress = iota
	sliceLen
	sliceCap
	sliceRegisters
)

// layouts caches how each type is laid out in registers.
type layouts map[*ir.Type]*layout

type layout struct {
	// size is the number of registers, and offsets has the first of each field of a struct.
	size    int
	offsets []int
}

func (l layouts) of(t *ir.Type) *layout {
	if l[t] != nil {
		return l[t]
	}
	laid := &layout{}
	switch t.Kind {
	case ir.ScalarKind:
		laid.size = 1
	case ir.SliceKind:
		laid.size = sliceRegisters
	case ir.ArrayKind:
		laid.size = t.Len * l.of(t.Elem).size
	case ir.StructKind:
		for _, field := range t.Fields {
			laid.offsets = append(laid.offsets, laid.size)
			laid.size += l.of(field.Type).size
		}
	}
	l[t] = laid
	return laid
}

// registers returns the zero value of a type.
func (l layouts) registers(t *ir.Type) []register {
	registers := make([]register, l.of(t).size)
	l.markFloat32(registers, t)
	return registers
}

func (l layouts) markFloat32(registers []register, t *ir.Type) {
	switch t.Kind {
	case ir.ScalarKind:
		registers[0].isFloat32 = t.Scalar == driver.Float32
	case ir.ArrayKind:
		for i, size := 0, l.of(t.Elem).size; i < len(registers); i += size {
			l.markFloat32(registers[i:i+size], t.Elem)
		}
	case ir.StructKind:
		for i, field := range t.Fields {
			l.markFloat32(registers[l.of(t).offsets[i]:][:l.of(field.Type).size], field.Type)
		}
	}
}

// replace gives dst the values of src in the lanes of k, and anything in the others.
func (m *machine) replace(dst, src *register, k mask) {
	switch {
	case dst == src:
	case src.form != varying:
		// Leaving an equal value alone keeps what has been materialized of it.
		if dst.form != uniform || src.form != uniform || dst.bits != src.bits {
			dst.setShifted(src, 0)
		}
	case src.temporary && src.ownsData():
		dst.form, dst.unitStride, dst.data = varying, false, src.data
		dst.own, src.own = src.own, dst.own
	case dst.isFloat32:
		copyLanes[float32](m, dst, src, k.hull())
	default:
		copyLanes[int64](m, dst, src, k.hull())
	}
}

func copyLanes[T number](m *machine, dst, src *register, hull span) {
	from := values[T](m, src, hull)
	copy(result[T](m, dst)[hull.lo:], from[hull.lo:])
}

// merge gives dst the values of src in the lanes of k, and keeps the others.
func (m *machine) merge(dst, src *register, k mask) {
	switch {
	case dst == src:
	case dst.form != varying && src.form != varying && dst.bits == src.bits && dst.steps == src.steps:
	case dst.isFloat32:
		mergeLanes[float32](m, dst, src, k)
	default:
		mergeLanes[int64](m, dst, src, k)
	}
}

func mergeLanes[T number](m *machine, dst, src *register, k mask) {
	to, from := writable[T](m, dst), values[T](m, src, k.hull())
	for _, s := range k {
		if s.hi-s.lo == 1 {
			to[s.lo] = from[s.lo]
		} else {
			copy(to[s.lo:s.hi], from[s.lo:s.hi])
		}
	}
}

// writable makes a variable's register varying, with the values that it has.
func writable[T number](m *machine, r *register) []T {
	if r.form != varying {
		values[T](m, r, span{0, m.lanes})
	}
	return result[T](m, r)
}

func (m *machine) replaceAll(dst, src []register, k mask) {
	for i := range dst {
		m.replace(&dst[i], &src[i], k)
	}
}

func (m *machine) mergeAll(dst, src []register, k mask) {
	for i := range dst {
		m.merge(&dst[i], &src[i], k)
	}
}
