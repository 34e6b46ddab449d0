package driver

import (
	"fmt"
	"slices"
)

// Type is the type of a buffer's elements or of a scalar argument.
type Type uint8

// The numbers cross the plugin boundary: new types go at the end.
const (
	Int8 Type = iota + 1
	Int16
	Int32
	Int64 // also a kernel's int
	Uint8
	Uint16
	Uint32
	Uint64 // also a kernel's uint
	Float16
	BFloat16
	Float32
	Float64
	Bool // a scalar argument only: one byte, 0 or 1
)

var (
	typeNames = []string{"", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
		"float16", "bfloat16", "float32", "float64", "bool"}
	typeSizes = [256]uint8{Int8: 1, Int16: 2, Int32: 4, Int64: 8, Uint8: 1, Uint16: 2, Uint32: 4, Uint64: 8,
		Float16: 2, BFloat16: 2, Float32: 4, Float64: 8, Bool: 1}
)

// ElementTypes returns the types that a buffer can hold.
func ElementTypes() []Type {
	return []Type{Int8, Int16, Int32, Int64, Uint8, Uint16, Uint32, Uint64, Float16, BFloat16, Float32, Float64}
}

// Size returns the bytes in one value, or 0 if t is not a type.
func (t Type) Size() int { return int(typeSizes[t]) }

func (t Type) String() string { return nameOf(typeNames, t) }

// MarshalText implements encoding.TextMarshaler.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *Type) UnmarshalText(text []byte) error { return parseName(typeNames, t, text) }

// named returns the values that have names. The first name is for the zero value, which is none.
func named[E ~uint8](names []string) []E {
	all := make([]E, len(names)-1)
	for i := range all {
		all[i] = E(i + 1)
	}
	return all
}

func nameOf[E ~uint8](names []string, e E) string {
	if e == 0 || int(e) >= len(names) {
		return fmt.Sprintf("%T(%d)", e, uint8(e))
	}
	return names[e]
}

func parseName[E ~uint8](names []string, e *E, text []byte) error {
	i := slices.Index(names[1:], string(text))
	if i < 0 {
		return fmt.Errorf("%q is not one of %v", text, names[1:])
	}
	*e = E(i + 1)
	return nil
}
