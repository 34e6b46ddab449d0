package kernels

import "github.com/accelkit/accelkit/accel/kernel"

// HistogramBins is how many counts [Histogram] keeps: one for each value of a byte.
const HistogramBins = 256

// Histogram adds to bins[b] how often b occurs in data. Launch it with any grid
// of one dimension.
func Histogram(t kernel.Thread, bins []uint32, data []uint8) {
	// Counting in shared memory first leaves one contended addition per group and bin.
	counts := kernel.Shared[uint32](t, HistogramBins)
	first, threads := t.Local().X, t.GroupSize().X
	for b := first; b < HistogramBins; b += threads {
		counts[b] = 0
	}
	t.Barrier()

	for i := t.Index(); i < len(data); i += t.Groups().X * threads {
		kernel.AtomicAdd(&counts[data[i]], 1)
	}
	t.Barrier()

	for b := first; b < HistogramBins; b += threads {
		if n := counts[b]; n != 0 {
			kernel.AtomicAdd(&bins[b], n)
		}
	}
}
