package engine_test

import (
	"runtime/pprof"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/testing/double"
)

// It is not parallel, since it counts the process's threads. Go ends a program that has 10,000.
func TestFreesBehindALongKernelTakeFewThreads(t *testing.T) {
	const frees = 11_000
	r := newRig(t, double.CUDA, double.Config{})
	block, open, started := r.gate()
	s := r.stream()
	objects := func() int {
		health, err := r.Health(t.Context())
		require.NoError(t, err)
		return health.Objects
	}
	kept := objects()
	handles := make([]driver.Handle, frees)
	for i := range handles {
		handles[i] = r.alloc(4).Memory
	}
	end := s.submit(block, mark)
	require.Eventually(t, started, patience, time.Millisecond)

	threads := pprof.Lookup("threadcreate")
	before, freed := threads.Count(), make(chan error, frees)
	for _, h := range handles {
		go func() { freed <- r.Release(t.Context(), h) }()
	}
	require.Eventually(t, func() bool { return objects() == kept }, patience, time.Millisecond)
	assert.Less(t, threads.Count()-before, 50)
	assert.Empty(t, freed, "nothing is freed while the kernel runs")

	open()
	require.NoError(t, s.await(end))
	for range frees {
		require.NoError(t, <-freed)
	}
	require.NoError(t, r.Close())
	assert.Zero(t, r.double.Objects(t))
}
