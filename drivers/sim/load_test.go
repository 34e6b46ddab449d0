package sim_test

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/registry"
)

func TestCancelledLoadsDoNotPileUp(t *testing.T) {
	dev, err := registry.Open(t.Context(), "sim,inprocess=1")
	require.NoError(t, err)
	defer func() { require.NoError(t, dev.Close()) }()
	kernel := func(lines int) accel.Source {
		return accel.Go("k.go", "package k\nimport \"github.com/accelkit/accelkit/accel/kernel\"\nfunc K(t kernel.Thread, x []int32) {\n"+
			strings.Repeat("x[0] += x[1]\n", lines)+"}")
	}
	large, slots := kernel(60000), max(2, runtime.GOMAXPROCS(0))
	for range 4 * slots {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		_, err := dev.Load(ctx, large)
		cancel()
		require.ErrorIs(t, err, status.Timeout)
	}
	stacks := make([]byte, 16<<20)
	assert.LessOrEqual(t, strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "drivers/sim.compile.func"), slots)

	module, err := dev.Load(t.Context(), kernel(1))
	require.NoError(t, err)
	require.NoError(t, module.Close())
}
