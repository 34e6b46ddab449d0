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
	// affine: an int64, which is bits plus the sum of steps times the lane's place along each axis.
	affine
	// varying: the values are in data.
	varying
)

// register holds one scalar for each lane. Only those of active lanes mean anything.
type register struct {
	form form
	// narrow is set if the values are float32s, and so take 4 bytes.
	narrow bool
	// temporary is set if nothing reads the register after the operation that it feeds.
	temporary bool
	// spread is the lanes of own that have been filled in from a uniform or affine value.
	spread span
	bits   int64
	steps  [3]int64
	// data is lane 0 of a varying value: own, or memory that a load has lent until the statement ends.
	data unsafe.Pointer
	own  []int64
}

func (r *register) setBits(bits int64) {
	r.form, r.bits, r.steps, r.spread = uniform, bits, [3]int64{}, span{}
}

func (r *register) setAffine(base int64, steps [3]int64) {
	r.form, r.bits, r.steps, r.spread = affine, base, steps, span{}
	if steps[0]|steps[1]|steps[2] == 0 {
		r.form = uniform
	}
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
		r.own, r.spread = make([]int64, m.lanes), span{}
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(r.own))), m.lanes)
}

// result makes r varying, and returns where its values go.
func result[T number](m *machine, r *register) []T {
	values := storage[T](m, r)
	r.form, r.data = varying, unsafe.Pointer(unsafe.SliceData(values))
	return values
}

// lend makes r varying, with lane 0 at the start of values.
func lend[T number](r *register, values []T) {
	r.form, r.data = varying, unsafe.Pointer(unsafe.SliceData(values))
}

func (r *register) ownsData() bool { return r.data == unsafe.Pointer(unsafe.SliceData(r.own)) }

// values returns r's values up to the end of hull, indexed by lane. Those before hull mean nothing.
func values[T number](m *machine, r *register, hull span) []T {
	if r.form == varying {
		return unsafe.Slice((*T)(r.data), hull.hi)
	}
	all := storage[T](m, r)
	if hull.lo < r.spread.lo || hull.hi > r.spread.hi {
		if r.spread = hull; r.form == uniform {
			fill(all[hull.lo:hull.hi], scalar[T](r)[0])
		} else {
			m.expand(storage[int64](m, r), r, hull)
		}
	}
	return all[:hull.hi]
}

// same returns s as the type that it already has. It lets generic code reach a case for one type.
func same[To, From any](s []From) ([]To, bool) {
	if _, ok := any((*From)(nil)).(*To); !ok {
		return nil, false
	}
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), len(s)), true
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
