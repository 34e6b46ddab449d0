package vendors

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/drivers/cuda"
	"github.com/accelkit/accelkit/drivers/hip"
	"github.com/accelkit/accelkit/internal/backend/engine"
	"github.com/accelkit/accelkit/internal/native"
	"github.com/accelkit/accelkit/internal/testing/double"
	"github.com/accelkit/accelkit/internal/testing/testenv"
)

// Only under -race does a Go program run C's exit handlers, and those of HIP 6.3 sometimes crash.
// A race still fails its test.
func TestMain(m *testing.M) {
	if code := m.Run(); os.Getenv("VENDORTEST_ALONE") != "" {
		syscall.Exit(code)
	}
}

// alone runs a test's body in a process of its own, since a library cannot be
// unloaded and two releases of one do not mix. Any devices there are stay hidden.
func alone(t *testing.T, env []string, body func()) {
	t.Helper()
	if os.Getenv("VENDORTEST_ALONE") != "" {
		body()
		return
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.Env = append(os.Environ(), "VENDORTEST_ALONE=1", "CUDA_VISIBLE_DEVICES=-1", "ROCR_VISIBLE_DEVICES=-1",
		"NCCL_SOCKET_IFNAME=lo", "NCCL_IB_DISABLE=1", "NCCL_RAS_ENABLE=0", "NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME=lo")
	cmd.Env = append(cmd.Env, env...)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "--- PASS: "+t.Name())
}

func vendor(d driver.Driver) *engine.Vendor { return d.(engine.Driver).Vendor }

func options(keysAndValues ...string) driver.Options {
	o := driver.Options{Values: map[string][]string{}, Logger: hclog.NewNullLogger()}
	for pair := range slices.Chunk(keysAndValues, 2) {
		o.Values[pair[0]] = pair[1:]
	}
	return o
}

func requireStatus(t *testing.T, err error, code status.Code, family string, number int) {
	t.Helper()
	require.Error(t, err)
	e := status.From(err)
	require.Equal(t, []any{code, family, number}, []any{e.Code, e.Family, e.Number}, err)
}

func diagnose(t *testing.T, d driver.Driver, o driver.Options) map[string]driver.Check {
	t.Helper()
	checks, err := d.(driver.Doctor).Diagnose(t.Context(), o)
	require.NoError(t, err)
	byName := map[string]driver.Check{}
	for _, c := range checks {
		assert.True(t, c.OK || c.Advice != "", "a failed check needs advice: %+v", c)
		byName[c.Name] = c
	}
	return byName
}

func TestNVIDIAsLibrariesLoadAndTheStubSaysWhatItIs(t *testing.T) {
	o := options(engine.KeyRuntime, testenv.Vendor(t, testenv.CUDAStub), engine.KeyCompiler, testenv.Vendor(t, testenv.NVRTC),
		engine.KeyCollectives, testenv.Vendor(t, testenv.NCCL), engine.KeySymmetric, testenv.Vendor(t, testenv.NVSHMEM))
	alone(t, nil, func() {
		_, err := cuda.Driver().Devices(t.Context(), o)
		requireStatus(t, err, status.Unavailable, "cuda", 34)

		checks := diagnose(t, cuda.Driver(), o)
		assert.False(t, checks["devices"].OK)
		assert.Contains(t, checks["devices"].Detail, "CUDA_ERROR_STUB_LIBRARY")
		for name, want := range map[string]string{
			"compiler library": "NVRTC 13.0 is /", "collectives library": "NCCL 2.29.3 is /", "symmetric library": "NVSHMEM 3.5.19 is /",
		} {
			assert.True(t, checks[name].OK)
			assert.Contains(t, checks[name].Detail, want)
		}
	})
}

// Container images often link the stub under the driver's name, so that programs build.
func TestTheStubIsNeverLoadedByAccident(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.Symlink(testenv.Vendor(t, testenv.CUDAStub), filepath.Join(dir, "libcuda.so.1")))
	alone(t, []string{"LD_LIBRARY_PATH=" + dir}, func() {
		assert.Contains(t, diagnose(t, cuda.Driver(), options())["runtime library"].Detail, "libcuda.so.1: it is a stub")
		maps, err := os.ReadFile("/proc/self/maps")
		require.NoError(t, err)
		assert.NotContains(t, string(maps), "stubs/libcuda")
	})
}

func TestNCCLGivesAnIDAndFindsNoGPU(t *testing.T) {
	o := options(engine.KeyCollectives, testenv.Vendor(t, testenv.NCCL))
	alone(t, nil, func() {
		nccl, err := vendor(cuda.Driver()).Collectives(o)
		require.NoError(t, err)
		calls := nccl.Common()
		id := make([]byte, calls.IDSize)
		require.Zero(t, calls.NewID.Call(uintptr(unsafe.Pointer(&id[0]))))
		assert.NotEqual(t, make([]byte, len(id)), id)

		// A config that NCCL did not recognise would be status 4.
		_, number := nccl.Join(id, 0, 1, 0)
		requireStatus(t, calls.Statuses.Err(number), status.Internal, "nccl", 1)
		assert.Contains(t, nccl.Explain(0), "Cuda failure")
	})
}

// The real NCCL here is built for CUDA 13.
func TestAnNCCLOfALaterCUDAThanTheDriverIsPassedOver(t *testing.T) {
	nccl, older := testenv.Vendor(t, testenv.NCCL), double.New(t, double.CUDA, double.Config{Version: 12080})
	alone(t, []string{"LD_LIBRARY_PATH=" + filepath.Dir(nccl), "CUDA_VISIBLE_DEVICES=0"}, func() {
		for _, given := range []string{"", nccl} {
			o := options(engine.KeyRuntime, older.Dir, engine.KeyCollectives, given)
			infos, err := cuda.Driver().Devices(t.Context(), o)
			require.NoError(t, err)
			assert.Contains(t, infos[0].Missing[driver.FeatureCollectives], "it is built for CUDA 13, and the GPU's driver is for CUDA 12.8")
			assert.False(t, diagnose(t, cuda.Driver(), o)["collectives library"].OK)
		}
	})
}

func TestNVSHMEMGivesAnIDAndFindsNoGPU(t *testing.T) {
	o := options(engine.KeySymmetric, testenv.Vendor(t, testenv.NVSHMEM))
	alone(t, nil, func() {
		nvshmem, err := vendor(cuda.Driver()).Symmetric(o)
		require.NoError(t, err)
		id, err := nvshmem.NewID()
		require.NoError(t, err)
		requireStatus(t, nvshmem.Init(id, 0, 1), status.Internal, "nvshmem", 7)
	})
}

func TestHIPLoadsAndFindsNoDevice(t *testing.T) {
	newer := []int{911, 912, 914, 915, 916, 1054} // than both releases
	for release, library := range map[string]string{"5.2": testenv.HIP5, "6.3": testenv.HIP6} {
		t.Run(release, func(t *testing.T) {
			o := options(engine.KeyRuntime, testenv.Vendor(t, library))
			alone(t, nil, func() {
				_, err := hip.Driver().Devices(t.Context(), o)
				requireStatus(t, err, status.Unavailable, "hip", 100)
				checks := diagnose(t, hip.Driver(), o)
				assert.Contains(t, checks["runtime library"].Detail, "the HIP runtime "+release+" is /")
				assert.Contains(t, checks["devices"].Detail, "hipErrorNoDevice")
				assert.Contains(t, checks["compiler library"].Detail, filepath.Dir(engine.Path(o, engine.KeyRuntime)))

				runtime, err := vendor(hip.Driver()).Runtime(o)
				require.NoError(t, err)
				checkNames(t, runtime.About().Statuses, runtime.About().File.Func("hipGetErrorName"), "hipErrorUnknown", newer)
			})
		})
	}
}

func TestHipRTCsNames(t *testing.T) {
	o := options(engine.KeyRuntime, testenv.Vendor(t, testenv.HIP6))
	alone(t, nil, func() {
		compiler, err := vendor(hip.Driver()).Compiler(o)
		require.NoError(t, err)
		families := vendor(hip.Driver()).Description.Families
		table := families[slices.IndexFunc(families, func(f status.Table) bool { return f.Family == "hiprtc" })]
		checkNames(t, &table, compiler.About().File.Func("hiprtcGetErrorString"), "", nil)
	})
}

// checkNames compares a table with a library's own name for every number, so that a missing row fails too.
func checkNames(t *testing.T, table *status.Table, name native.Func, unlisted string, skipped []int) {
	require.True(t, name.Found())
	for number := range 2000 {
		if slices.Contains(skipped, number) {
			continue
		}
		var ours []string
		for _, row := range table.Rows {
			if row.Number == number {
				ours = append(ours, row.Name)
			}
		}
		if len(ours) == 0 {
			ours = []string{unlisted}
		}
		assert.Contains(t, ours, native.GoString(name.Word(uintptr(number))), fmt.Sprint("status ", number))
	}
}
