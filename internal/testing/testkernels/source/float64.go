package source

import (
	"math"

	"github.com/accelkit/accelkit/accel/kernel"
)

// Float64 applies every exact operation to every pair of its inputs.
func Float64(t kernel.Thread, out, in []float64) {
	a, b := in[t.Group().X], in[t.Local().X]
	out = results(t, out)
	floatOps(out, a, b)
	out[11], out[12], out[13] = math.Sqrt(a), math.Abs(a), math.FMA(a, b, -float64(a*b))
	out[14], out[15], out[16] = math.Floor(a), math.Ceil(a), math.Trunc(a)
	out[17], out[18], out[19] = math.Round(a), math.RoundToEven(a), float64(float32(a))
	out[20], out[21], out[22] = math.Min(a, b), math.Max(a, b), math.Mod(a, b)
}

// SaturateFloat64 converts to every integer type.
func SaturateFloat64(t kernel.Thread, out []int64, in []float64) {
	saturations(results(t, out), in[t.Index()])
}

// ToFloat64 converts from every integer type.
func ToFloat64(t kernel.Thread, out []float64, in []int64) {
	conversions(results(t, out), in[t.Index()])
}

// GroupFloat64 reduces and scans.
func GroupFloat64(t kernel.Thread, out, in []float64) { groupOps(t, out, in) }

// Math64 calls the functions that are not exact.
func Math64(t kernel.Thread, out, in []float64) {
	x := in[t.Index()]
	for i, y := range [...]float64{
		math.Exp(x), math.Exp2(x), math.Expm1(x), math.Log(x), math.Log2(x), math.Log10(x), math.Log1p(x),
		math.Sin(x), math.Cos(x), math.Tan(x), math.Asin(x), math.Acos(x), math.Atan(x), math.Atan2(x, -1.5),
		math.Sinh(x), math.Cosh(x), math.Tanh(x), math.Erf(x), math.Erfc(x), math.Cbrt(x), math.Hypot(x, 2), math.Pow(1.25, x),
	} {
		results(t, out)[i] = y
	}
}
