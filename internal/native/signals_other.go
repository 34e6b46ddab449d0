//go:build !linux

package native

// KeepSignalHandlers does nothing here: the libraries that are known to replace handlers are Linux's.
func KeepSignalHandlers() (restore func()) { return func() {} }

// WithoutInterruptHandlers only runs work here, for the same reason.
func WithoutInterruptHandlers(work func()) { work() }
