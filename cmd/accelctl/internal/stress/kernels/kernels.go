// Package kernels contains the burn-in's kernels. Each result is exact, and the
// host can work out any word of it in a few steps.
package kernels

import "github.com/accelkit/accelkit/accel/kernel"

const (
	// Group is the group size that Mirror needs.
	Group = 64
	// Bunch is how many words Tally adds into one.
	Bunch = 8
	// Multiplier is that of Churn's linear congruential generator.
	Multiplier = 1664525
	// Increment is the constant that the generator adds.
	Increment = 1013904223
	// FloatMask keeps Churn's floats small enough to be exact.
	FloatMask = 0xfff
)

// Word returns word i of the pattern that key names. No two of its words are equal.
func Word(key uint32, i int) uint32 {
	x := (key + uint32(i)) * 0x9e3779b1
	x = (x ^ x>>15) * 0x85ebca77
	return x ^ x>>13
}

// Pattern writes the pattern that key names.
func Pattern(t kernel.Thread, dst []uint32, key uint32) {
	if i := t.Index(); i < len(dst) {
		dst[i] = Word(key, i)
	}
}

// Churn keeps the arithmetic units busy: in each round it steps a generator, and adds 1 to a float the long way.
func Churn(t kernel.Thread, dst []uint32, key uint32, rounds int32) {
	if i := t.Index(); i < len(dst) {
		x := Word(key, i)
		f := float32(x & FloatMask)
		for range rounds {
			x = x*Multiplier + Increment
			f = (f*4+2)*0.25 + 0.5
		}
		dst[i] = x ^ uint32(f)
	}
}

// Mirror reverses each group's words through shared memory.
func Mirror(t kernel.Thread, dst, src []uint32) {
	shared := kernel.Shared[uint32](t, Group)
	shared[t.Local().X] = src[t.Index()]
	t.Barrier()
	dst[t.Index()] = shared[Group-1-t.Local().X]
}
