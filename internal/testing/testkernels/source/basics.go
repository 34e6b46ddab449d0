package source

import "github.com/accelkit/accelkit/accel/kernel"

// Step changes each element in a way that shows the order of launches.
func Step(t kernel.Thread, x []int64, by int64) {
	if i := t.Index(); i < len(x) {
		x[i] = 3*x[i] + by
	}
}

// CopyBytes fills dst from src.
func CopyBytes(t kernel.Thread, dst, src []uint8) {
	if i := t.Index(); i < len(dst) {
		dst[i] = src[i]
	}
}

// Scan sums within each group.
func Scan(t kernel.Thread, x []float32) { x[t.Index()] = kernel.ScanSum(t, x[t.Index()]) }
