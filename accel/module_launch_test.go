package accel_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/kernel"
	"github.com/accelkit/accelkit/accel/status"
)

const echoSource = `package k

import "github.com/accelkit/accelkit/accel/kernel"

type Span struct{ Lo, Hi int16 }
type Options struct {
	On    bool
	Range Span
}

func Int8(t kernel.Thread, out []float64, v int8)            { out[0] = float64(v) }
func Uint64(t kernel.Thread, out []float64, v uint64)        { out[0] = float64(v) }
func Int(t kernel.Thread, out []float64, v int)              { out[0] = float64(v) }
func Float32(t kernel.Thread, out []float64, v float32)      { out[0] = float64(v) }
func Half(t kernel.Thread, out []float64, v kernel.Float16)  { out[0] = float64(v.Float32()) }
func Struct(t kernel.Thread, out []float64, o Options) {
	if o.On {
		out[0] = float64(o.Range.Hi - o.Range.Lo)
	}
}
`

func TestArgumentsAreTakenWhenTheirValuesFit(t *testing.T) {
	dev, s := open(t, "sim")
	module, err := dev.Load(t.Context(), accel.Go("echo.go", echoSource))
	require.NoError(t, err)
	out, one := alloc[float64](t, dev, 1), accel.Groups(kernel.Dim{X: 1}, kernel.Dim{X: 1})
	type count uint16
	type span struct{ Lo, Hi int }
	type options struct {
		On    bool
		Range span
	}
	for _, test := range []struct {
		kernel string
		arg    any
		want   any // the value, or the words of the refusal
	}{
		{"Int8", -128, -128.0},
		{"Int8", count(127), 127.0},
		{"Int8", -3.0, -3.0},
		{"Int8", 128, "argument 2 (v int8): the int 128 does not fit"},
		{"Int8", -129, "-129 does not fit"},
		{"Int8", 2.5, "2.5 does not fit"},
		{"Int8", math.NaN(), "NaN does not fit"},
		{"Int8", true, "bool"},
		{"Int8", "1", "got string, which is not a number"},
		{"Int8", nil, "got nil"},
		{"Int8", out, "got a buffer of float64"},
		{"Uint64", float64(1 << 63), float64(1 << 63)},
		{"Uint64", float64(1 << 64), "does not fit"},
		{"Uint64", int8(-1), "-1 does not fit"},
		{"Int", int64(math.MinInt64), float64(math.MinInt64)},
		{"Int", uint64(1 << 63), "does not fit"},
		{"Float32", 0.1, float64(float32(0.1))},
		{"Float32", 1<<24 + 1, float64(1 << 24)},
		{"Float32", math.Inf(-1), math.Inf(-1)},
		{"Float32", kernel.ToBFloat16(1.5), 1.5},
		{"Float32", 1e39, "1e+39 does not fit"},
		{"Half", kernel.ToFloat16(0.25), 0.25},
		{"Half", -2, -2.0},
		{"Half", 70000, "does not fit"},
		{"Struct", options{true, span{-2, 5}}, 7.0},
		{"Struct", options{true, span{0, 1 << 15}}, "field Range: field Hi: the int 32768 does not fit"},
		{"Struct", span{}, "has the field Lo in place of On"},
		{"Struct", &options{}, "got *accel_test.options"},
	} {
		k, err := module.Kernel(test.kernel)
		require.NoError(t, err)
		err = s.Launch(k, one, out, test.arg)
		if words, refused := test.want.(string); refused {
			failsWith(t, err, status.InvalidArgument, "launch "+test.kernel, words)
		} else if assert.NoError(t, err) {
			assert.Equal(t, test.want, read(t, s, out)[0], "%s(%v)", test.kernel, test.arg)
		}
	}
}

func TestABadLaunchIsRefusedBeforeAnythingIsQueued(t *testing.T) {
	dev, s := open(t, "sim:0")
	other, _ := open(t, "sim:1")
	k, x, freed := loadSaxpy(t, dev), alloc[float32](t, dev, 1), alloc[float32](t, dev, 1)
	require.NoError(t, freed.Free())
	require.NoError(t, x.Fill(s, 1))
	some := accel.Threads(1)
	groups := func(count, size kernel.Dim) error { return s.Launch(k, accel.Groups(count, size), 1, x, x) }
	for words, err := range map[string]error{
		"takes 3 arguments (a float32, x []float32, y []float32) and got 2": s.Launch(k, some, 1, x),
		"argument 2 (x []float32): got a buffer of int32":                   s.Launch(k, some, 1, alloc[int32](t, dev, 1), x),
		"got []float32, and needs a buffer":                                 s.Launch(k, some, 1, []float32{1}, x),
		"buffer belongs to the device sim:1":                                s.Launch(k, some, 1, x, alloc[float32](t, other, 1)),
		"kernel belongs to the device sim:1":                                s.Launch(loadSaxpy(t, other), some, 1, x, x),
		"Threads(-1) is negative":                                           s.Launch(k, accel.Threads(-1), 1, x, x),
		"groups are over the device's limit":                                s.Launch(k, accel.Threads(math.MaxInt), 1, x, x),
		"dynamic shared memory":                                             s.Launch(k, some.WithShared(1<<20), 1, x, x),
		"takes 3 arguments":                                                 s.Launch(k, accel.Threads(0)),
		"is negative":                                                       groups(kernel.Dim{X: 1, Z: -1}, kernel.Dim{X: 1}),
		"is not positive":                                                   groups(kernel.Dim{X: 1}, kernel.Dim{}),
		"a group of 2048 threads is over the limit of 1024":                 groups(kernel.Dim{X: 1}, kernel.Dim{X: 64, Y: 32}),
		"the group size":                                                    groups(kernel.Dim{X: 1}, kernel.Dim{X: 1 << 32, Y: 1 << 32}),
	} {
		failsWith(t, err, status.InvalidArgument, "module_launch_test.go:", words)
	}
	failsWith(t, s.Launch(k, some, 1, x, freed), status.InvalidUsage, "argument 3", "was freed")

	assert.NoError(t, s.Launch(k, accel.Threads(0), 1, x, x))
	assert.NoError(t, groups(kernel.Dim{}, kernel.Dim{X: 32}))
	assert.Equal(t, []float32{1}, read(t, s, x))
	require.NoError(t, x.Free())
	assert.NoError(t, dev.Trim(t.Context()), "a refused launch leaves no use behind")
}

func TestAModuleMayBeClosedWithLaunchesQueued(t *testing.T) {
	dev, s := open(t, "sim")
	module, err := dev.Load(t.Context(), accel.Go("echo.go", echoSource))
	require.NoError(t, err)
	k, err := module.Kernel("Int")
	require.NoError(t, err)
	out, one := alloc[float64](t, dev, 1), accel.Groups(kernel.Dim{X: 1}, kernel.Dim{X: 1})
	release := hold(t, s)
	require.NoError(t, s.Launch(k, one, out, 4))
	require.NoError(t, module.Close())
	failsWith(t, s.Launch(k, one, out, 5), status.InvalidUsage, "module is closed")
	_, err = module.Kernel("Int")
	failsWith(t, err, status.InvalidUsage, "module is closed")
	release()
	assert.Equal(t, []float64{4}, read(t, s, out))
}
