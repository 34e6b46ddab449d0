package kernel_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/kernel"
)

func ExampleToBFloat16() {
	b := kernel.ToBFloat16(3.14159)
	fmt.Printf("%v %#x\n", b, b.Bits())
	// Output: 3.140625 0x4049
}

func TestNarrowFloatsRoundToNearestEven(t *testing.T) {
	for name, f := range map[string]struct {
		infinity uint16
		widen    func(uint16) float32
		narrow   func(float32) uint16
	}{
		"Float16": {0x7c00,
			func(b uint16) float32 { return kernel.Float16FromBits(b).Float32() },
			func(f float32) uint16 { return kernel.ToFloat16(f).Bits() }},
		"BFloat16": {0x7f80,
			func(b uint16) float32 { return kernel.BFloat16FromBits(b).Float32() },
			func(f float32) uint16 { return kernel.ToBFloat16(f).Bits() }},
	} {
		t.Run(name, func(t *testing.T) {
			for b := range f.infinity - 1 {
				low, high := f.widen(b), f.widen(b+1)
				tie := low + (high-low)/2
				got := [...]uint16{f.narrow(low), f.narrow(math.Nextafter32(tie, low)), f.narrow(tie), f.narrow(math.Nextafter32(tie, high)), f.narrow(-high)}
				if want := [...]uint16{b, b, b + b&1, b + 1, 0x8001 + b}; got != want {
					require.Equal(t, want, got, "between %v and %v", low, high)
				}
			}
			assert.Equal(t, f.infinity, f.narrow(math.MaxFloat32))
			assert.True(t, kernel.IsNaN(f.widen(f.narrow(math.Float32frombits(0x7f800001)))))
		})
	}
}

func TestFMARoundsOnce(t *testing.T) {
	exact := func(f float32) *big.Float { return new(big.Float).SetPrec(1000).SetFloat64(float64(f)) }
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		// Odd 13-bit factors often make a product that is a tie, which a tiny z must break.
		x, y := float32(r.IntN(4096)|4097), float32(r.IntN(4096)|4097)
		z := float32(math.Ldexp(r.NormFloat64(), r.IntN(100)-70))
		sum := exact(x)
		want, _ := sum.Add(sum.Mul(sum, exact(y)), exact(z)).Float32()
		require.Equal(t, want, kernel.FMA(x, y, z), "FMA(%v, %v, %v)", x, y, z)
	}
	assert.True(t, kernel.IsNaN(kernel.FMA(kernel.Inf(1), 0, 1)))
	assert.True(t, kernel.IsInf(kernel.FMA(math.MaxFloat32, -2, 1), -1))
}
