// Package kernels has the Jacobi solver's kernel.
package kernels

import "github.com/accelkit/accelkit/accel/kernel"

// Relax sets each cell of next to the mean of its four neighbours in grid, which
// has one more row above and one more below. The first and last columns stay fixed.
func Relax(t kernel.Thread, width int, next, grid []float32) {
	i := t.Index()
	if i >= len(next) {
		return
	}
	at := i + width
	if column := i % width; column == 0 || column == width-1 {
		next[i] = grid[at]
	} else {
		next[i] = (grid[at-1] + grid[at+1] + grid[at-width] + grid[at+width]) / 4
	}
}
