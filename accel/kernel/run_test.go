package kernel_test

import (
	"fmt"
	"math"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/accelkit/accelkit/accel/kernel"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func ExampleRun() {
	reverse := func(t kernel.Thread, x []int32) {
		tile := kernel.Shared[int32](t, 4)
		tile[t.Local().X] = x[t.Index()]
		t.Barrier()
		x[t.Index()] = tile[3-t.Local().X]
	}
	x := []int32{1, 2, 3, 4, 5, 6, 7, 8}
	err := kernel.Run(kernel.Dim{X: 2}, kernel.Dim{X: 4}, func(t kernel.Thread) { reverse(t, x) })
	fmt.Println(x, err)
	// Output: [4 3 2 1 8 7 6 5] <nil>
}

func TestEveryThreadKnowsItsPlace(t *testing.T) {
	groups, size := kernel.Dim{X: 2, Y: 3, Z: 2}, kernel.Dim{X: 4, Y: 2, Z: 3}
	var visits [6][6][8]int32
	require.NoError(t, kernel.Run(groups, size, func(th kernel.Thread) {
		at, g, l := th.Global(), th.Group(), th.Local()
		kernel.AtomicAdd(&visits[at.Z][at.Y][at.X], 1)
		assert.Equal(t, kernel.Dim{X: at.X / 4, Y: at.Y / 2, Z: at.Z / 3}, g)
		assert.Equal(t, kernel.Dim{X: at.X % 4, Y: at.Y % 2, Z: at.Z % 3}, l)
		assert.Equal(t, []any{groups, size, at.X}, []any{th.Groups(), th.GroupSize(), th.Index()})
	}))
	for _, plane := range visits {
		for _, row := range plane {
			assert.Equal(t, [8]int32{1, 1, 1, 1, 1, 1, 1, 1}, row)
		}
	}
}

func TestRunChecksTheGrid(t *testing.T) {
	one, never := kernel.Dim{X: 1}, func(kernel.Thread) { t.Error("a thread ran") }
	require.NoError(t, kernel.Run(kernel.Dim{}, one, never))
	require.ErrorContains(t, kernel.Run(kernel.Dim{X: -1}, one, never), "groups")
	require.ErrorContains(t, kernel.Run(kernel.Dim{X: math.MaxInt, Y: 2}, one, never), "groups")
	require.ErrorContains(t, kernel.Run(one, kernel.Dim{}, never), "1 to 1024")
	require.ErrorContains(t, kernel.Run(one, kernel.Dim{X: 33, Y: 32}, never), "1 to 1024")
	require.ErrorContains(t, kernel.Run(one, one, nil), "no function")
}

func TestRunReportsBugs(t *testing.T) {
	const line = `run_test\.go:\d+`
	for name, c := range map[string]struct {
		body func(kernel.Thread)
		want string
	}{
		"index while others wait": {func(t kernel.Thread) {
			make([]int, 6)[t.Index()]++
			t.Barrier()
		}, `^` + line + `: thread \(2,0,0\) of group \(1,0,0\): panic: .*index out of range \[6\] with length 6$`},
		"early return": {func(t kernel.Thread) {
			if t.Index() != 0 {
				t.Barrier()
			}
		}, `^` + line + `: part of a group misses this Barrier: thread \(1,0,0\) .* but thread \(0,0,0\) .* has returned$`},
		"different calls": {func(t kernel.Thread) {
			if t.Index() < 3 {
				kernel.ReduceSum(t, 1)
			} else {
				t.Barrier()
			}
		}, `misses this ReduceSum: .* but thread \(3,0,0\) .* is in Barrier at ` + line + `$`},
		"Goexit": {func(kernel.Thread) { runtime.Goexit() }, `called runtime.Goexit`},
	} {
		t.Run(name, func(t *testing.T) {
			err := kernel.Run(kernel.Dim{X: 2}, kernel.Dim{X: 4}, c.body)
			require.Error(t, err)
			assert.Regexp(t, c.want, err.Error())
		})
	}
}

func TestSharedIsOneSliceForEachCallAndGroup(t *testing.T) {
	require.NoError(t, kernel.Run(kernel.Dim{X: 2}, kernel.Dim{X: 1}, func(th kernel.Thread) {
		for round := range int32(2) {
			a, b := kernel.Shared[int32](th, 1), kernel.Shared[int32](th, 1)
			if round == 0 {
				assert.Equal(t, int32(-1), a[0], "fresh memory is not zero")
				a[0], b[0] = 1, 2
			}
			assert.Equal(t, []int32{1, 2}, []int32{a[0], b[0]})
		}
	}))
}

func scratch[T kernel.Element](t kernel.Thread) []T { return kernel.Shared[T](t, 1) }

func TestSharedInAHelperIsOneSliceForEachType(t *testing.T) {
	require.NoError(t, kernel.Run(kernel.Dim{X: 1}, kernel.Dim{X: 1}, func(th kernel.Thread) {
		scratch[int32](th)[0] = 7
		assert.Equal(t, int32(7), scratch[int32](th)[0])
		assert.Equal(t, int64(-1), scratch[int64](th)[0])
	}))
}

// treeSum is the documented order, written as a recursion.
func treeSum(v []float32) float32 {
	if len(v) == 1 {
		return v[0]
	}
	half := 1
	for half*2 < len(v) {
		half *= 2
	}
	return treeSum(v[:half]) + treeSum(v[half:])
}

func TestReduceAndScanCombineInTheDocumentedOrder(t *testing.T) {
	for _, n := range []int{1, 2, 7, 32, 33, 100} {
		v := make([]float32, n)
		for i := range v {
			v[i] = kernel.Sin(float32(i+1)) * float32(int(1)<<(i%20))
		}
		require.NoError(t, kernel.Run(kernel.Dim{X: 1}, kernel.Dim{X: n}, func(th kernel.Thread) {
			i := th.Index()
			var before float32
			if i > 0 {
				before = treeSum(v[:i])
			}
			assert.Equal(t, treeSum(v), kernel.ReduceSum(th, v[i]))
			assert.Equal(t, treeSum(v[:i+1]), kernel.ScanSum(th, v[i]))
			assert.Equal(t, before, kernel.ExclusiveScanSum(th, v[i]))
			assert.Equal(t, []int{1 - n, n - 1, -i, i},
				[]int{kernel.ReduceMin(th, -i), kernel.ReduceMax(th, i), kernel.ScanMin(th, -i), kernel.ScanMax(th, i)})
		}))
	}
}

func TestAtomicsReturnTheOldValue(t *testing.T) {
	t.Run("int32", testAtomics[int32])
	t.Run("uint64", testAtomics[uint64])
	t.Run("float32", testAtomics[float32])
	t.Run("float64", testAtomics[float64])
}

func testAtomics[T kernel.Atomic](t *testing.T) {
	x := T(5)
	got := []T{
		kernel.AtomicAdd(&x, 2), kernel.AtomicMin(&x, 3), kernel.AtomicMax(&x, 9), kernel.AtomicSwap(&x, 4),
		kernel.AtomicCompareAndSwap(&x, 8, 1), kernel.AtomicCompareAndSwap(&x, 4, 6),
	}
	assert.Equal(t, []T{5, 7, 3, 9, 4, 4, 6}, append(got, x))
}
