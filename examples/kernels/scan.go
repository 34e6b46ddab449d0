package kernels

import "github.com/accelkit/accelkit/accel/kernel"

// ScanTiles is the first of a prefix sum's three steps. Each group scans its own
// tile of x into out, and leaves the tile's total in totals. Launch it with a
// thread for each element.
func ScanTiles(t kernel.Thread, out, totals, x []int32) {
	i := t.Index()
	var v int32
	if i < len(x) {
		v = x[i]
	}
	// Threads past the end must take part too.
	v = kernel.ScanSum(t, v)
	if i < len(x) {
		out[i] = v
	}
	if t.Local().X == t.GroupSize().X-1 {
		totals[t.Group().X] = v
	}
}

// ScanTotals replaces each total by the sum of those before it. Launch it with one group.
func ScanTotals(t kernel.Thread, totals []int32) {
	var carry int32
	for base := 0; base < len(totals); base += t.GroupSize().X {
		i := base + t.Local().X
		var v int32
		if i < len(totals) {
			v = totals[i]
		}
		before := carry + kernel.ExclusiveScanSum(t, v)
		if i < len(totals) {
			totals[i] = before
		}
		carry += kernel.ReduceSum(t, v)
	}
}

// AddTotals finishes the prefix sum in out. Launch it with the grid of [ScanTiles].
func AddTotals(t kernel.Thread, out, totals []int32) {
	if i := t.Index(); i < len(out) {
		out[i] += totals[t.Group().X]
	}
}
