package kernel

import (
	"math"
	"strconv"

	"github.com/x448/float16"
)

// Float16 is an IEEE 754 half-precision number: 5 bits of exponent, 10 of fraction.
// It is for storage; compute with its Float32. The zero value is 0, and == compares bits.
type Float16 struct{ bits uint16 }

// ToFloat16 rounds f to the nearest Float16, ties to even. Too large a value gives an infinity.
func ToFloat16(f float32) Float16 { return Float16{float16.Fromfloat32(f).Bits()} }

// Float16FromBits returns the Float16 that has these bits.
func Float16FromBits(bits uint16) Float16 { return Float16{bits} }

// Float32 returns h exactly.
func (h Float16) Float32() float32 { return float16.Frombits(h.bits).Float32() }

// Bits returns the encoding of h.
func (h Float16) Bits() uint16 { return h.bits }

// String formats h as a float32. Kernels cannot call it.
func (h Float16) String() string { return format(h.Float32()) }

// BFloat16 is the upper half of a float32: 8 bits of exponent, 7 of fraction.
// It is for storage; compute with its Float32. The zero value is 0, and == compares bits.
type BFloat16 struct{ bits uint16 }

// ToBFloat16 rounds f to the nearest BFloat16, ties to even.
func ToBFloat16(f float32) BFloat16 {
	bits := math.Float32bits(f)
	if IsNaN(f) {
		// Rounding could carry a NaN's fraction away and leave an infinity.
		return BFloat16{uint16(bits>>16) | 0x40}
	}
	return BFloat16{uint16((bits + 0x7fff + bits>>16&1) >> 16)}
}

// BFloat16FromBits returns the BFloat16 that has these bits.
func BFloat16FromBits(bits uint16) BFloat16 { return BFloat16{bits} }

// Float32 returns b exactly.
func (b BFloat16) Float32() float32 { return math.Float32frombits(uint32(b.bits) << 16) }

// Bits returns the encoding of b.
func (b BFloat16) Bits() uint16 { return b.bits }

// String formats b as a float32. Kernels cannot call it.
func (b BFloat16) String() string { return format(b.Float32()) }

func format(f float32) string { return strconv.FormatFloat(float64(f), 'g', -1, 32) }
