package kernels

import "github.com/accelkit/accelkit/accel/kernel"

// Softmax sets each row of dst to the softmax of that row of src. Launch it with
// a group, of any width, for each row.
func Softmax(t kernel.Thread, dst, src []float32, cols int) {
	start := t.Group().X * cols
	out, in := dst[start:start+cols], src[start:start+cols]
	first, threads := t.Local().X, t.GroupSize().X

	// Subtracting the largest value keeps the exponentials from overflowing.
	largest := kernel.Inf(-1)
	for i := first; i < cols; i += threads {
		largest = max(largest, in[i])
	}
	largest = kernel.ReduceMax(t, largest)

	var sum float32
	for i := first; i < cols; i += threads {
		e := kernel.Exp(in[i] - largest)
		out[i] = e
		sum += e
	}
	sum = kernel.ReduceSum(t, sum)

	for i := first; i < cols; i += threads {
		out[i] /= sum
	}
}
