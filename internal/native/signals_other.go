//go:build !linux

package native

// KeepSignalHandlers does nothing here: the libraries that are known to replace handlers are Linux's.
func KeepSignalHandlers() (restore func()) { return func() {} }
