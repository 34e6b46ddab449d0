// Package status defines the errors and error codes that all drivers share.
//
// A vendor library returns its own numbers. A [Table] turns each into a common
// [Code], and an [Error] keeps both, with the Go call that queued the work.
// Test for a code with errors.Is:
//
//	if errors.Is(err, status.OutOfMemory) { ... }
package status

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// Code says what kind of thing went wrong, whichever driver reported it.
// It is an error so that it can be the target of errors.Is.
type Code uint8

// New codes go at the end.
const (
	Unknown         Code = iota // a status that no table lists
	OK                          // success; in tables only
	InProgress                  // not finished yet; in tables only
	InvalidArgument             // a bad value
	InvalidUsage                // a freed handle, ranks that disagree, streams that race
	Unsupported                 // the device cannot do it
	Unavailable                 // no such driver, library or device, or it is busy
	OutOfMemory                 // the device stays usable
	CompileFailed               // the device stays usable
	LaunchFailed                // the device stays usable
	KernelFault                 // fatal: a bug inside a kernel
	DeviceLost                  // fatal: the hardware or the plugin is gone
	Remote                      // a peer failed
	Timeout                     // also matches context.DeadlineExceeded
	Canceled                    // also matches context.Canceled
	System                      // the operating system refused
	Internal                    // a bug in a driver or vendor library
)

var codeNames = [...]string{
	Unknown:         "unknown",
	OK:              "ok",
	InProgress:      "in-progress",
	InvalidArgument: "invalid-argument",
	InvalidUsage:    "invalid-usage",
	Unsupported:     "unsupported",
	Unavailable:     "unavailable",
	OutOfMemory:     "out-of-memory",
	CompileFailed:   "compile-failed",
	LaunchFailed:    "launch-failed",
	KernelFault:     "kernel-fault",
	DeviceLost:      "device-lost",
	Remote:          "remote",
	Timeout:         "timeout",
	Canceled:        "canceled",
	System:          "system",
	Internal:        "internal",
}

// String returns the code as JSON spells it, such as "out-of-memory".
func (c Code) String() string {
	if int(c) >= len(codeNames) {
		return codeNames[Unknown]
	}
	return codeNames[c]
}

// Error returns the code in words, such as "out of memory".
func (c Code) Error() string { return strings.ReplaceAll(c.String(), "-", " ") }

// MarshalText implements encoding.TextMarshaler.
func (c Code) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. A name that this release
// does not know, as a later one's plugin may send, is Unknown.
func (c *Code) UnmarshalText(text []byte) error {
	*c = Code(max(int(Unknown), slices.Index(codeNames[:], string(text))))
	return nil
}

// Of returns the common code of err: OK for nil, and Unknown for an error
// that carries none.
func Of(err error) Code {
	if err == nil {
		return OK
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	if code, ok := errors.AsType[Code](err); ok {
		return code
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return Timeout
	case errors.Is(err, context.Canceled):
		return Canceled
	}
	return Unknown
}
