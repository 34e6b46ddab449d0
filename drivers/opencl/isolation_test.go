package opencl_test

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/testing/testenv"
)

func (r *rig) mustWork() {
	r.t.Helper()
	x := filled[int32](r, 2, 1)
	require.NoError(r.t, r.run(r.load(goKernel("x []int32", "x[t.Index()]++"))("K"), line(1, 2), x))
	assert.Equal(r.t, []int32{2, 2}, download(r, x))
}

func TestACrashCostsThatDeviceAlone(t *testing.T) {
	t.Parallel()
	address := testenv.PoCL(t)
	r, bystander := open(t, address), open(t, address)
	wild := r.load(openCLC("__kernel void K(__global int *x) { x[1L << 45] = 1; }"))("K")
	err := r.run(wild, line(1, 1), filled[int32](r, 1, 0))
	require.ErrorIs(t, err, status.DeviceLost)
	assert.ErrorContains(t, err, "segmentation")
	bystander.mustWork()
	open(t, address).mustWork()
}

func TestAPluginOutlastsSIGTERM(t *testing.T) {
	t.Parallel()
	r := open(t, testenv.PoCL(t))
	r.mustWork()
	for range 2 { // LLVM's handler would put the default action in its place
		require.NoError(t, syscall.Kill(r.dev.PID(), syscall.SIGTERM))
		r.mustWork()
	}
}

func TestGosSignalsSurvivePoCL(t *testing.T) {
	address := testenv.PoCL(t)
	if os.Getenv("IN_PROCESS") == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.timeout=1m", "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "IN_PROCESS=1")
		out, err := child.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return
	}
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1)
	r := open(t, address+",inprocess=1")
	r.mustWork()
	// PoCL's handler steps over this division, whose result is unspecified.
	require.NoError(t, r.run(r.load(openCLC("__kernel void K(__global int *x) { x[0] = 7 / x[1]; }"))("K"), line(1, 1), filled[int32](r, 2, 0)))
	for _, sent := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGINT} {
		require.NoError(t, syscall.Kill(os.Getpid(), sent))
		assert.Equal(t, sent, <-caught)
		var nowhere *int
		assert.Panics(t, func() { *nowhere = 1 })
	}
	r.mustWork()
}
