package source

import "github.com/accelkit/accelkit/accel/kernel"

// Results is how many values a kernel that applies many operations has room for, in each thread.
const Results = 24

type float interface{ float32 | float64 }

func results[T any](t kernel.Thread, out []T) []T { return out[t.Index()*Results:][:Results] }

func comparisons[T kernel.Number](a, b T) T {
	var n T
	for _, isTrue := range [...]bool{a == b, a != b, a < b, a <= b, a > b, a >= b} {
		if n *= 2; isTrue {
			n++
		}
	}
	return n
}

func floatOps[T float](out []T, a, b T) {
	out[0], out[1], out[2], out[3] = a+b, a-b, a*b, a/b
	out[4], out[5], out[6], out[7] = -a, min(a, b), max(a, b), comparisons(a, b)
	// Fusing would keep the product's low bits. The conversions forbid it to Go on arm64.
	out[8] = T(a*b) - T(a*a) //nolint:unconvert // See above.
	out[9] = a / 3
	out[10] = T(a*0) + 0.1 //nolint:unconvert // See above.
}

func saturations[T float](out []int64, x T) {
	out[0], out[1], out[2], out[3] = int64(int8(x)), int64(int16(x)), int64(int32(x)), int64(x)
	out[4], out[5], out[6], out[7] = int64(uint8(x)), int64(uint16(x)), int64(uint32(x)), int64(uint64(x))
}

func conversions[T float](out []T, x int64) {
	out[0], out[1], out[2], out[3] = T(int8(x)), T(int16(x)), T(int32(x)), T(x)
	out[4], out[5], out[6], out[7] = T(uint8(x)), T(uint16(x)), T(uint32(x)), T(uint64(x))
}

func groupOps[T kernel.Number](t kernel.Thread, out, in []T) {
	l, size := t.Local(), t.GroupSize()
	i := ((t.Group().X*size.Z+l.Z)*size.Y+l.Y)*size.X + l.X
	out, v := out[i*7:], in[i]
	out[0], out[1], out[2] = kernel.ReduceSum(t, v), kernel.ReduceMin(t, v), kernel.ReduceMax(t, v)
	out[3], out[4], out[5] = kernel.ScanSum(t, v), kernel.ScanMin(t, v), kernel.ScanMax(t, v)
	out[6] = kernel.ExclusiveScanSum(t, v)
}

// atomicOps has the whole grid contend for four cells, and each thread record what every operation returns on a cell of its own.
func atomicOps[T kernel.Atomic](t kernel.Thread, cells, out, in []T) {
	v := in[t.Index()]
	kernel.AtomicAdd(&cells[0], v)
	kernel.AtomicMin(&cells[1], v)
	kernel.AtomicMax(&cells[2], v)
	for seen := T(0); ; {
		old := kernel.AtomicCompareAndSwap(&cells[3], seen, seen+1)
		if old == seen {
			break
		}
		seen = old
	}

	own := results(t, out)
	own[0] = 5
	own[1] = kernel.AtomicAdd(&own[0], v)
	own[2] = kernel.AtomicMin(&own[0], 3)
	own[3] = kernel.AtomicMax(&own[0], v)
	own[4] = kernel.AtomicSwap(&own[0], 7)
	own[5] = kernel.AtomicCompareAndSwap(&own[0], 8, 1)
	own[6] = kernel.AtomicCompareAndSwap(&own[0], 7, v)

	total := kernel.Shared[T](t, 1)
	if t.Local().X == 0 {
		total[0] = 0
	}
	t.Barrier()
	kernel.AtomicAdd(&total[0], v)
	t.Barrier()
	own[7] = total[0]
}
