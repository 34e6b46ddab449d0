//go:build !linux || accel_portable

package spin

// yieldThread does nothing: Go offers no portable sched_yield, and a spin is short.
func yieldThread() {}
