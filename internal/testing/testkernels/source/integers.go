package source

import (
	"math/bits"

	"github.com/accelkit/accelkit/accel/kernel"
)

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

func integerOps[T integer](t kernel.Thread, out, in []T) {
	a, b := in[t.Group().X], in[t.Local().X]
	out = results(t, out)
	out[0], out[1], out[2], out[3], out[4] = a+b, a-b, a*b, -a, ^a
	out[5], out[6], out[7], out[8] = a&b, a|b, a^b, a&^b
	out[9], out[10], out[11] = min(a, b), max(a, b), comparisons(a, b)
	out[12], out[13], out[14], out[15] = a<<uint64(b), a>>uint64(b), a<<(b&127), a>>(b&127)
	out[16], out[17] = T(int8(a)), T(uint16(a))
	// C would compute these in a wider type, or assume that they do not overflow.
	out[18], out[19] = (a+b)/2, comparisons(a+1, a)
	if b != 0 {
		out[20], out[21] = a/b, a%b
	}
}

// Int8 applies every operator to every pair of its inputs.
func Int8(t kernel.Thread, out, in []int8) { integerOps(t, out, in) }

// Int16 applies every operator to every pair of its inputs.
func Int16(t kernel.Thread, out, in []int16) { integerOps(t, out, in) }

// Int32 applies every operator to every pair of its inputs.
func Int32(t kernel.Thread, out, in []int32) { integerOps(t, out, in) }

// Int64 applies every operator to every pair of its inputs.
func Int64(t kernel.Thread, out, in []int64) { integerOps(t, out, in) }

// Uint8 applies every operator to every pair of its inputs.
func Uint8(t kernel.Thread, out, in []uint8) { integerOps(t, out, in) }

// Uint16 applies every operator to every pair of its inputs.
func Uint16(t kernel.Thread, out, in []uint16) { integerOps(t, out, in) }

// Uint32 applies every operator to every pair of its inputs.
func Uint32(t kernel.Thread, out, in []uint32) { integerOps(t, out, in) }

// Uint64 applies every operator to every pair of its inputs.
func Uint64(t kernel.Thread, out, in []uint64) { integerOps(t, out, in) }

// Bits calls package math/bits.
func Bits(t kernel.Thread, out, in []uint64) {
	x, y := in[t.Group().X], in[t.Local().X]
	out, w := results(t, out), uint32(x)
	for i, n := range [...]int{
		bits.OnesCount64(x), bits.LeadingZeros64(x), bits.TrailingZeros64(x), bits.Len64(x),
		bits.OnesCount32(w), bits.LeadingZeros32(w), bits.TrailingZeros32(w), bits.Len16(uint16(x)),
	} {
		out[i] = uint64(n)
	}
	out[8], out[9], out[10] = bits.Reverse64(x), bits.ReverseBytes64(x), bits.RotateLeft64(x, int(y))
	out[11], out[12] = uint64(bits.Reverse32(w)), uint64(bits.RotateLeft32(w, int(y)))
	out[13], out[14] = bits.Mul64(x, y)
	out[15], out[16] = bits.Add64(x, y, 1)
	out[17], out[18] = bits.Sub64(x, y, 1)
}
