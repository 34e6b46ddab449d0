package simt

import "unsafe"

// This file holds all of the package's unsafe code. Pointers lead either to a
// register's own storage or into a region, at an index that has been checked.

// number is a type in which registers hold values. Every integer, bool and
// 16-bit float is an int64, extended from its own type as Go would.
type number interface{ int64 | float32 | float64 }

// form says how a register's value differs from lane to lane. A lane is a thread of the group.
type form uint8

const (
	// uniform: every lane has the value in bits.
	uniform form = iota
	// affine: an int64, which is bits plus the sum of steps times the lane's coordinate along each axis.
	// It is far from overflowing in any lane.
	affine
	// varying: the values are in data.
	varying
)

// register holds one scalar for each lane. Only those of active lanes mean anything.
type register struct {
	form form
	// isFloat32 is set if the values are float32s, and so take 4 bytes.
	isFloat32 bool
	// temporary is set if nothing reads the register after the operation that it feeds.
	temporary bool
	// unitStride is set for an affine value that is bits plus the lane's number.
	unitStride bool
	// materialized is the lanes of own that have been written out from a uniform or affine value.
	materialized span
	bits         int64
	steps        steps
	// least and greatest bound an affine value over all lanes, active or not.
	least, greatest int64
	// data is lane 0 of a varying value: own, or memory that a load aliases until the statement ends.
	data unsafe.Pointer
	own  []int64
}

// steps is how much an affine value grows from one lane to the next along each axis.
type steps struct{ x, y, z int64 }

func (r *register) setBits(bits int64) {
	r.form, r.unitStride, r.bits, r.steps, r.materialized = uniform, false, bits, steps{}, span{}
}

// setShifted gives r a uniform or affine value, plus by.
func (r *register) setShifted(from *register, by int64) {
	r.form, r.unitStride, r.steps, r.materialized = from.form, from.unitStride, from.steps, span{}
	r.bits, r.least, r.greatest = from.bits+by, from.least+by, from.greatest+by
}

// bounds returns the least and greatest of an integer over all lanes, unless it is varying.
func (r *register) bounds() (least, greatest int64, known bool) {
	if r.form == uniform {
		return r.bits, r.bits, true
	}
	return r.least, r.greatest, r.form == affine
}

// scalar returns a uniform value, as the one element of a slice.
func scalar[T number](r *register) []T { return unsafe.Slice((*T)(unsafe.Pointer(&r.bits)), 1) }

// uniformResult makes r uniform, and returns where its value goes.
func uniformResult[T number](r *register) []T {
	r.setBits(0)
	return scalar[T](r)
}

func storage[T number](m *machine, r *register) []T {
	if len(r.own) < m.lanes {
		r.own, r.materialized = make([]int64, m.lanes), span{}
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(r.own))), m.lanes)
}

// result makes r varying, and returns where its values go.
func result[T number](m *machine, r *register) []T {
	values := storage[T](m, r)
	r.form, r.unitStride, r.data = varying, false, unsafe.Pointer(unsafe.SliceData(values))
	return values
}

// alias makes r varying without a copy: its lane 0 is the start of values.
func alias[T number](r *register, values []T) {
	r.form, r.unitStride, r.data = varying, false, unsafe.Pointer(unsafe.SliceData(values))
}

func (r *register) ownsData() bool { return r.data == unsafe.Pointer(unsafe.SliceData(r.own)) }

// values returns r's values up to the end of hull, indexed by lane. Those before hull mean nothing.
func values[T number](m *machine, r *register, hull span) []T {
	if r.form == varying {
		return unsafe.Slice((*T)(r.data), hull.hi)
	}
	return materialize[T](m, r, hull)
}

// materialize writes out a uniform or affine value for the lanes of hull, in the register's own
// storage.
func materialize[T number](m *machine, r *register, hull span) []T {
	all := storage[T](m, r)
	if hull.lo < r.materialized.lo || hull.hi > r.materialized.hi {
		if r.materialized = hull; r.form == uniform {
			fill(all[hull.lo:hull.hi], scalar[T](r)[0])
		} else {
			m.expand(storage[int64](m, r), r, hull)
		}
	}
	return all[:hull.hi]
}

// element is a type in memory.
type element interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// elements returns memory as a slice of E.
func elements[E element](memory []byte) []E {
	var e E
	return unsafe.Slice((*E)(unsafe.Pointer(unsafe.SliceData(memory))), len(memory)/int(unsafe.Sizeof(e)))
}

func bytesOf[T number](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*sizeOf[T]())
}

// alignedBytes returns n bytes that can hold any element.
func alignedBytes(n int) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(make([]uint64, (n+7)/8)))), n)
}

// bitsOf returns the bytes of a value as an unsigned integer of its size.
func bitsOf[W uint32 | uint64, E element](e *E) *W { return (*W)(unsafe.Pointer(e)) }

func sizeOf[E element]() int {
	var e E
	return int(unsafe.Sizeof(e))
}

func fill[T any](s []T, v T) {
	const seed = 16
	for i := range s[:min(len(s), seed)] {
		s[i] = v
	}
	for n := seed; n < len(s); n *= 2 {
		copy(s[n:], s[:n])
	}
}
