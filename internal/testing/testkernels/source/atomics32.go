package source

import "github.com/accelkit/accelkit/accel/kernel"

// AtomicInt32 uses every atomic operation.
func AtomicInt32(t kernel.Thread, cells, out, in []int32) { atomicOps(t, cells, out, in) }

// AtomicUint32 uses every atomic operation.
func AtomicUint32(t kernel.Thread, cells, out, in []uint32) { atomicOps(t, cells, out, in) }

// AtomicFloat32 uses every atomic operation.
func AtomicFloat32(t kernel.Thread, cells, out, in []float32) { atomicOps(t, cells, out, in) }

// Tickets hands every thread a different number, and counts the threads that got each.
func Tickets(t kernel.Thread, next, holders []int32) {
	for range 1 + t.Index()%2 {
		holders[kernel.AtomicAdd(&next[0], 1)]++
	}
}

// AtomicExtremes applies atomic min and max to NaNs and zeros of both signs.
func AtomicExtremes(t kernel.Thread, out, in []float32) {
	out = results(t, out)
	out[0], out[1] = in[t.Group().X], in[t.Group().X]
	kernel.AtomicMin(&out[0], in[t.Local().X])
	kernel.AtomicMax(&out[1], in[t.Local().X])
}
