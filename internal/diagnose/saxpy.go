package diagnose

import "github.com/accelkit/accelkit/accel/kernel"

// Saxpy is the kernel with which each device is tested: it adds a times x to y.
// This file is embedded as its source, so it must have nothing but kernel code.
func Saxpy(t kernel.Thread, a float32, x, y []float32) {
	if i := t.Index(); i < len(y) {
		y[i] += a * x[i]
	}
}
