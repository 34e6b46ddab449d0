//go:build !amd64 && !arm64

package callsite

// returnAddresses returns zeros, and so every call unwinds.
func returnAddresses() (inner, outer uintptr) { return 0, 0 }
