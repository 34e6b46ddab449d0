package source

import "github.com/accelkit/accelkit/accel/kernel"

// AtomicFloat64 uses every atomic operation.
func AtomicFloat64(t kernel.Thread, cells, out, in []float64) { atomicOps(t, cells, out, in) }
