package job_test

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/job"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/registry"
)

// Jobs of several processes are tested by examples/train.
func TestARankWithNobodyToMeet(t *testing.T) {
	for variable, value := range map[string]string{"RANK": "0", "WORLD_SIZE": "3", "LOCAL_RANK": "1", "ACCEL_RENDEZVOUS": ""} {
		t.Setenv(variable, value)
	}
	info, err := job.Current()
	require.NoError(t, err)
	assert.Equal(t, job.Info{Launcher: "torchrun", Size: 3, LocalRank: 1}, info)

	driver, err := registry.Lookup("sim")
	require.NoError(t, err)
	_, _, err = job.Open(t.Context(), driver)
	require.ErrorIs(t, err, status.InvalidUsage)
	assert.ErrorContains(t, err, "rank 0 of 3 under torchrun, and ACCEL_RENDEZVOUS")

	dir := t.TempDir()
	t.Setenv("ACCEL_RENDEZVOUS", dir)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		assert.Eventually(t, func() bool {
			files, _ := os.ReadDir(dir)
			return len(files) > 0
		}, time.Minute, time.Millisecond)
	}()
	_, _, err = job.Open(ctx, driver)
	require.ErrorIs(t, err, status.Canceled)
	assert.ErrorContains(t, err, "ranks 1, 2 of 3 did not come")
}
