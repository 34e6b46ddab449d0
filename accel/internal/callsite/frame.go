//go:build amd64 || arm64

package callsite

// returnAddresses returns where its caller, and that one's caller, will return to.
func returnAddresses() (inner, outer uintptr)
