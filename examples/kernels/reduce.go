package kernels

import "github.com/accelkit/accelkit/accel/kernel"

// Sum adds up x, leaving each group's share in partial. Launch it with any
// number of groups, and then with one group to add up their shares. For a given
// grid, the result has the same bits on every device and in every run.
func Sum(t kernel.Thread, partial, x []float32) {
	// Neighbouring threads read neighbouring elements, which a GPU fetches together.
	stride := t.Groups().X * t.GroupSize().X
	var sum float32
	for i := t.Index(); i < len(x); i += stride {
		sum += x[i]
	}
	sum = kernel.ReduceSum(t, sum)
	if t.Local().X == 0 {
		partial[t.Group().X] = sum
	}
}
