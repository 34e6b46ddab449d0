package collective

import (
	"context"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/kernel"
)

// elementType describes the element type T, and converts it to and from float64.
type elementType[T accel.Element] struct {
	name  string
	bytes int64
	// epsilon is the gap between 1 and the next number, or 0 for an integer.
	epsilon float64
	from    func(float64) T
	value   func(T) float64
}

// anyType is an elementType of any T.
type anyType interface {
	String() string
	sweep(ctx context.Context, r *runner) error
}

func (t elementType[T]) String() string { return t.name }

func number[T kernel.Number](name string, bytes int64, epsilon float64) anyType {
	return elementType[T]{name, bytes, epsilon, func(v float64) T { return T(v) }, func(v T) float64 { return float64(v) }}
}

func narrow[T interface {
	accel.Element
	Float32() float32
}](name string, epsilon float64, from func(float32) T) anyType {
	return elementType[T]{name, 2, epsilon, func(v float64) T { return from(float32(v)) }, func(v T) float64 { return float64(v.Float32()) }}
}

// types has nccl-tests' names, in its order.
var types = []anyType{
	number[int8]("int8", 1, 0),
	number[uint8]("uint8", 1, 0),
	number[int32]("int32", 4, 0),
	number[uint32]("uint32", 4, 0),
	number[int64]("int64", 8, 0),
	number[uint64]("uint64", 8, 0),
	narrow("half", 0x1p-10, kernel.ToFloat16),
	number[float32]("float", 4, 0x1p-23),
	number[float64]("double", 8, 0x1p-52),
	narrow("bfloat16", 0x1p-7, kernel.ToBFloat16),
}

func typeNames() []string {
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = t.String()
	}
	return names
}
