//go:build amd64 || arm64

package goroutine

// descriptorWord returns a word of the runtime's descriptor of the calling goroutine.
func descriptorWord(offset uintptr) uint64
