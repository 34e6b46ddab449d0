package ir

// MathFunc is the function of a [Math], spelled as in Go's package math or math/bits.
// The rest of those packages is written in Go on top of these, and arrives as Funcs.
type MathFunc string

// These take and give floats of one type, Float32 or Float64, and are exact:
// every driver gives the same bits.
const (
	Sqrt        MathFunc = "Sqrt"
	FMA         MathFunc = "FMA" // three arguments
	Abs         MathFunc = "Abs"
	Copysign    MathFunc = "Copysign" // two arguments
	Floor       MathFunc = "Floor"
	Ceil        MathFunc = "Ceil"
	Trunc       MathFunc = "Trunc"
	Round       MathFunc = "Round" // halves away from zero
	RoundToEven MathFunc = "RoundToEven"
	Mod         MathFunc = "Mod" // two arguments; C's fmod
)

// These are typed likewise, and stay within the error that package kernel documents.
const (
	Exp   MathFunc = "Exp"
	Exp2  MathFunc = "Exp2"
	Expm1 MathFunc = "Expm1"
	Log   MathFunc = "Log"
	Log2  MathFunc = "Log2"
	Log10 MathFunc = "Log10"
	Log1p MathFunc = "Log1p"
	Pow   MathFunc = "Pow" // two arguments
	Cbrt  MathFunc = "Cbrt"
	Hypot MathFunc = "Hypot" // two arguments
	Sin   MathFunc = "Sin"
	Cos   MathFunc = "Cos"
	Tan   MathFunc = "Tan"
	Asin  MathFunc = "Asin"
	Acos  MathFunc = "Acos"
	Atan  MathFunc = "Atan"
	Atan2 MathFunc = "Atan2" // two arguments
	Sinh  MathFunc = "Sinh"
	Cosh  MathFunc = "Cosh"
	Tanh  MathFunc = "Tanh"
	Erf   MathFunc = "Erf"
	Erfc  MathFunc = "Erfc"
)

// These take a Uint32 or a Uint64. The first three give an Int, which for the
// zeros of 0 is the width. Reverse gives the argument's type.
const (
	OnesCount     MathFunc = "OnesCount"
	LeadingZeros  MathFunc = "LeadingZeros"
	TrailingZeros MathFunc = "TrailingZeros"
	Reverse       MathFunc = "Reverse"
)
