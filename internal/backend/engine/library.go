package engine

import (
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/native"
)

// Library is what all of a vendor's libraries have in common. Their bindings embed it.
type Library struct {
	Statuses *status.Table
	// GetVersion takes one, two or three *int32.
	GetVersion native.Func

	// Load sets these. Version is nil if the library does not tell, as a stub does not.
	File    *native.Library
	Version Version
}

// About returns the Library that a library's bindings embed.
func (l *Library) About() *Library { return l }

// Load finds the library and binds its symbols. Decode reads what GetVersion
// wrote, if the library has one. A release before oldest, which may be nil, is refused.
func (l *Library) Load(search native.Search, symbols []native.Symbol, decode func([3]int) Version, oldest Version) (err error) {
	if l.File, err = native.Open(search); err != nil {
		return err
	}
	defer native.KeepSignalHandlers()()
	missing := l.File.Bind(symbols...)
	var a, b, c int32
	l.GetVersion.Call(uintptr(unsafe.Pointer(&a)), uintptr(unsafe.Pointer(&b)), uintptr(unsafe.Pointer(&c)))
	if a|b|c == 0 {
		return missing
	}
	// The version says more than the symbols that an old release lacks.
	if l.Version = decode([3]int{int(a), int(b), int(c)}); slices.Compare(l.Version, oldest) < 0 {
		err := status.Errorf(status.Unavailable, "%s is %s %v, which is too old: the driver needs %v or later", l.File.Path, l.File.Title, l.Version, oldest)
		err.Advice = "Install a newer release of " + l.File.Title + "."
		return err
	}
	return missing
}

// Try calls f and translates its status. Pointers are passed as to [native.Func.Call].
//
//go:uintptrescapes
func (l *Library) Try(f native.Func, args ...uintptr) error { return l.Check(f, f.Call(args...)) }

// Do is Try for the path of a command: it allocates nothing, and takes no pointer to a stack.
func (l *Library) Do(f native.Func, args ...uintptr) error { return l.Check(f, f.Fast(args...)) }

// Check returns the error for the status that f returned, or nil for 0, which is
// success to every vendor.
func (l *Library) Check(f native.Func, number int) error {
	if number == 0 {
		return nil
	}
	return l.Statuses.Errorf(number, "%s failed", f.Name())
}

// Version is the numbers of a release, the major one first.
type Version []int

// MajorMinor decodes a version that a library gives as two numbers.
func MajorMinor(n [3]int) Version { return n[:2] }

// MajorMinorPatch decodes one that it gives as three.
func MajorMinorPatch(n [3]int) Version { return n[:] }

// Major returns 0 for a version that is not known.
func (v Version) Major() int {
	if len(v) == 0 {
		return 0
	}
	return v[0]
}

func (v Version) String() string {
	parts := make([]string, len(v))
	for i, n := range v {
		parts[i] = strconv.Itoa(n)
	}
	return strings.Join(parts, ".")
}
