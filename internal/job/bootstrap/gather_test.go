package bootstrap

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/status"
)

func TestAGatherKeepsItsRoundsApartAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	var wg sync.WaitGroup
	for rank := range 3 {
		wg.Go(func() {
			assert.NoError(t, Job{Rank: rank, Size: 3}.WithGather(t.Context(), dir, func(gather Gather) error {
				for round := range 20 {
					all, err := gather(t.Context(), fmt.Append(nil, round, rank))
					assert.NoError(t, err)
					assert.Equal(t, fmt.Sprintf("[%d 0 %[1]d 1 %[1]d 2]", round), fmt.Sprintf("%s", all))
				}
				return nil
			}))
		})
	}
	wg.Wait()
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestAGatherNamesWhoHasLeft(t *testing.T) {
	dir := t.TempDir()
	var wg sync.WaitGroup
	wg.Go(func() {
		assert.NoError(t, Job{Rank: 1, Size: 2}.WithGather(t.Context(), dir, func(Gather) error { return nil }))
	})
	err := Job{Size: 2}.WithGather(t.Context(), dir, func(gather Gather) error {
		wg.Wait()
		expired, cancel := context.WithTimeout(t.Context(), 0)
		defer cancel()
		_, err := gather(expired, nil)
		return err
	})
	require.ErrorIs(t, err, status.Timeout)
	assert.ErrorContains(t, err, "rank 1 of 2")
}
