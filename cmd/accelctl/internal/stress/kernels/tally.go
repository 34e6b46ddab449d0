package kernels

import "github.com/accelkit/accelkit/accel/kernel"

// Tally adds each bunch of src into the first word of that bunch of dst. It has
// a file of its own because not every device has atomics.
func Tally(t kernel.Thread, dst, src []uint32) {
	if i := t.Index(); i < len(src) {
		kernel.AtomicAdd(&dst[i-i%Bunch], src[i])
	}
}
