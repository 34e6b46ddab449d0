package opencl_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/testing/testenv"
)

// PoCL's compiler would take both.
func TestWhatTheDeviceLacksIsRefusedWithItsLine(t *testing.T) {
	t.Parallel()
	r := open(t, modestGPU(t))
	for body, want := range map[string]string{
		"x[0] = 1\nx[1] = int64(float64(x[1]) / 3)": "k.go:5:.* uses float64",
		"kernel.AtomicAdd(&x[0], 1)":                "k.go:4:.* uses 64-bit atomic",
	} {
		_, err := r.dev.Load(t.Context(), goKernel("x []int64", body))
		require.ErrorIs(t, err, status.Unsupported)
		assert.Regexp(t, want, err)
	}
}

func TestAFaultStopsEverythingAndWritesNothing(t *testing.T) {
	runtimes := map[string]func(*testing.T) string{
		"PoCL": func(t *testing.T) string { return testenv.PoCL(t) }, "modest": modestGPU,
		"Oclgrind": func(t *testing.T) string { return testenv.Oclgrind(t) },
	}
	// Thread 0 faults on line 4, and so never does what the rest wait for.
	const fault = "if t.Index() == 0 { x[n] = 1; x[0] = 1 }\n"
	for name, address := range runtimes {
		for what, rest := range map[string]string{
			"spin":            "for kernel.AtomicAdd(&x[0], 0) == 0 {}",
			"barrier in loop": "for t.Barrier(); kernel.AtomicAdd(&x[0], 0) == 0; t.Barrier() {}",
			"reduction":       "for kernel.ReduceMax(t, kernel.AtomicAdd(&x[0], 0)) == 0 {}",
		} {
			t.Run(name+" "+what, func(t *testing.T) {
				t.Parallel()
				r := open(t, address(t))
				var memory accel.Memory[int32] = filled[int32](r, 8, 0).Slice(0, 4)
				host, err := accel.AllocHost[int32](r.dev, 8)
				require.NoError(t, err)
				defer func() { _ = host.Free() }()
				if clear(host.Data()); name == "PoCL" { // this memory can be read after the fault
					memory = host.Slice(0, 4)
				}
				err = r.run(r.load(goKernel("x []int32, n int", fault+rest))("K"), line(4, 8), memory, 5)
				require.ErrorIs(t, err, status.KernelFault)
				assert.Regexp(t, `k.go:4:.*thread \(0,0,0\).*\[5\] with length 4`, err)
				assert.Equal(t, make([]int32, 8), host.Data())
			})
		}
	}
}

func TestLargeArraysAcrossABarrierLimitTheGroup(t *testing.T) {
	t.Parallel()
	r := open(t, testenv.PoCL(t))
	k := r.load(goKernel("x []int32", "var a [4000]int32\na[t.Index()] = 7\nt.Barrier()\nx[t.Index()] = a[x[t.Index()]]"))("K")
	x := filled[int32](r, 1024, 0)
	assert.ErrorIs(t, r.run(k, line(1, 1024), x), status.InvalidArgument)
	require.NoError(t, r.run(k, line(1, 64), x))
	assert.Equal(t, []int32{7, 0}, download(r, x)[:2])
}

const nativeSource = `
__kernel void Add(__global int *dst, __global const int *src, char by) { dst[get_global_id(0)] += src[get_global_id(0)] + by; }

__kernel void Reverse(__local int *tile, __global int *x) {
	const size_t i = get_local_id(0);
	tile[i] = x[i];
	barrier(CLK_LOCAL_MEM_FENCE);
	x[i] = tile[get_local_size(0) - 1 - i];
}`

func TestNativeKernels(t *testing.T) {
	t.Parallel()
	r := open(t, testenv.PoCL(t))
	find := r.load(openCLC(nativeSource))
	add, want := find("Add"), make([]int32, 200)
	for i := range want {
		want[i] = int32(i)
	}
	b := upload(r, want)
	// A view may be the start of its buffer, aligned for a sub-buffer, or neither.
	for _, at := range [][2]int{{0, 64}, {64, 129}, {131, 0}, {7, 7}} {
		require.NoError(t, r.run(add, line(2, 5), b.Slice(at[0], at[0]+10), b.Slice(at[1], at[1]+10), int8(-1)))
		for i := range 10 {
			want[at[0]+i] += want[at[1]+i] - 1
		}
	}
	require.NoError(t, r.run(find("Reverse"), line(1, 9).WithShared(36), b.Slice(3, 12)))
	slices.Reverse(want[3:12])
	assert.Equal(t, want, download(r, b))

	for _, bad := range []struct {
		code status.Code
		args []any
	}{
		{status.InvalidArgument, []any{b, b}},
		{status.InvalidArgument, []any{b, b, int32(1)}},
		{status.InvalidArgument, []any{b, int64(1), int8(1)}},
		{status.Unsupported, []any{b.Slice(1, 11), b.Slice(2, 12), int8(1)}},
	} {
		s, err := r.dev.NewStream()
		require.NoError(t, err)
		if err = s.Launch(add, line(1, 10), bad.args...); err == nil {
			err = s.Sync(t.Context())
		}
		assert.ErrorIs(t, err, bad.code, "%v", bad.args)
	}
	assert.Equal(t, want, download(r, b))

	_, err := r.dev.Load(t.Context(), openCLC("__kernel void K() {\n\tnothing = 1;\n}"))
	require.ErrorIs(t, err, status.CompileFailed)
	assert.Regexp(t, `k.cl:2:.*nothing`, err)
}

type lockedBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func TestASecondLoadCompilesNothing(t *testing.T) {
	address, poclCache := testenv.PoCL(t), t.TempDir()
	t.Setenv("POCL_CACHE_DIR", poclCache)
	load := func() (log string) {
		var out lockedBuffer
		r := open(t, address, accel.WithLogger(hclog.New(&hclog.LoggerOptions{Level: hclog.Debug, Output: &out.Buffer, Mutex: &out})))
		x := filled[int32](r, 4, 1)
		require.NoError(t, r.run(r.load(goKernel("x []int32", "x[t.Index()] += 58"))("K"), line(1, 4), x))
		assert.Equal(t, []int32{59, 59, 59, 59}, download(r, x))
		require.NoError(t, r.dev.Close())
		out.Lock()
		defer out.Unlock()
		return out.String()
	}
	built := func() (libraries []string) {
		require.NoError(t, fs.WalkDir(os.DirFS(poclCache), ".", func(path string, entry fs.DirEntry, err error) error {
			if info, _ := entry.Info(); filepath.Ext(path) == ".so" {
				libraries = append(libraries, path+info.ModTime().String())
			}
			return err
		}))
		return libraries
	}
	assert.Contains(t, load(), "compiling")
	first := built()
	assert.NotEmpty(t, first)
	assert.NotContains(t, load(), "compiling")
	assert.Equal(t, first, built())
}
