package main

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func Example() {
	if err := run(context.Background(), "sim,devices=3", 16, 100); err != nil {
		fmt.Println(err)
	}
	// Output: 3 devices match one: 59.07 degrees an eighth of the way down
}

func TestBandsMatchAPlainLoop(t *testing.T) {
	const width, steps = 13, 31
	grid, next := make([]float32, (width+2)*width), make([]float32, (width+2)*width)
	for x := range width {
		grid[x], next[x] = hot, hot
	}
	for range steps {
		for y := 1; y <= width; y++ {
			for at := y*width + 1; at < (y+1)*width-1; at++ {
				next[at] = (grid[at-1] + grid[at+1] + grid[at-width] + grid[at+width]) / 4
			}
		}
		grid, next = next, grid
	}
	for _, ranks := range []int{1, 2, 5, width} {
		plate, _, err := solve(t.Context(), fmt.Sprintf("sim,inprocess=1,devices=%d", ranks), ranks, width, steps)
		require.NoError(t, err)
		require.Equal(t, grid[width:][:width*width], plate, "%d ranks", ranks)
	}
}
