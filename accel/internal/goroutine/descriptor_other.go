//go:build !amd64 && !arm64

package goroutine

// descriptorWord returns no goroutine's id, and so every call reads a stack trace.
func descriptorWord(uintptr) uint64 { return 0 }
