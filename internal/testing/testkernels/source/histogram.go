package source

import "github.com/accelkit/accelkit/accel/kernel"

// CountBytes adds to bins[b] how often b occurs in data, with atomics on shared and then on device memory.
func CountBytes(t kernel.Thread, bins []uint32, data []uint8) {
	counts, n := kernel.Shared[uint32](t, 256), t.GroupSize().X
	for b := t.Local().X; b < len(counts); b += n {
		counts[b] = 0
	}
	t.Barrier()
	for i := t.Index(); i < len(data); i += t.Groups().X * n {
		kernel.AtomicAdd(&counts[data[i]], 1)
	}
	t.Barrier()
	for b := t.Local().X; b < len(counts); b += n {
		kernel.AtomicAdd(&bins[b], counts[b])
	}
}
