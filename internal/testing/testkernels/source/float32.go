package source

import "github.com/accelkit/accelkit/accel/kernel"

// Float32 applies every exact operation to every pair of its inputs.
func Float32(t kernel.Thread, out, in []float32) {
	a, b := in[t.Group().X], in[t.Local().X]
	out = results(t, out)
	floatOps(out, a, b)
	out[11], out[12], out[13] = kernel.Sqrt(a), kernel.Abs(a), kernel.FMA(a, b, -float32(a*b))
	out[14], out[15], out[16] = kernel.Floor(a), kernel.Ceil(a), kernel.Trunc(a)
	out[17], out[18] = kernel.Round(a), kernel.RoundToEven(a)
	if !kernel.IsNaN(b) && !kernel.IsInf(a, 0) {
		out[19] = kernel.Copysign(a, b)
	}
}

// SaturateFloat32 converts to every integer type.
func SaturateFloat32(t kernel.Thread, out []int64, in []float32) {
	saturations(results(t, out), in[t.Index()])
}

// ToFloat32 converts from every integer type.
func ToFloat32(t kernel.Thread, out []float32, in []int64) {
	conversions(results(t, out), in[t.Index()])
}

// Widen converts both 16-bit floats to float32.
func Widen(t kernel.Thread, out []float32, halves []kernel.Float16, brains []kernel.BFloat16) {
	for i := t.Index(); i < len(halves); i += t.GroupSize().X {
		out[2*i], out[2*i+1] = halves[i].Float32(), brains[i].Float32()
	}
}

// Narrow converts float32 to both 16-bit floats.
func Narrow(t kernel.Thread, halves []kernel.Float16, brains []kernel.BFloat16, in []float32) {
	for i := t.Index(); i < len(in); i += t.GroupSize().X {
		halves[i], brains[i] = kernel.ToFloat16(in[i]), kernel.ToBFloat16(in[i])
	}
}

// Math32 calls the functions that may be 4 ulp out.
func Math32(t kernel.Thread, out, in []float32) {
	x := in[t.Index()]
	out = results(t, out)
	out[0], out[1], out[2] = kernel.Exp(x), kernel.Exp2(x), kernel.Expm1(x)
	out[3], out[4], out[5], out[6] = kernel.Log(x), kernel.Log2(x), kernel.Log10(x), kernel.Log1p(x)
	out[7], out[8], out[9], out[10], out[11] = kernel.Sin(x), kernel.Cos(x), kernel.Atan(x), kernel.Tanh(x), kernel.Erf(x)
}

// LooseMath32 calls the functions that may be 8 ulp out.
func LooseMath32(t kernel.Thread, out, in []float32) {
	a, b := in[t.Group().X], in[t.Local().X]
	out = results(t, out)
	out[0], out[1], out[2] = kernel.Tan(a), kernel.Atan2(a, b), kernel.Pow(a, b)
}
