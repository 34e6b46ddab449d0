package source

import "github.com/accelkit/accelkit/accel/kernel"

// AtomicInt64 uses every atomic operation.
func AtomicInt64(t kernel.Thread, cells, out, in []int64) { atomicOps(t, cells, out, in) }

// AtomicUint64 uses every atomic operation.
func AtomicUint64(t kernel.Thread, cells, out, in []uint64) { atomicOps(t, cells, out, in) }
