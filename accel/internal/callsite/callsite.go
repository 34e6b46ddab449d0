// Package callsite finds the line of a program that called the library, quickly
// enough to do it for every command.
package callsite

import (
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/accelkit/accelkit/accel/status"
)

// returnAddrs are the return addresses of the two innermost frames above OfCaller.
type returnAddrs struct{ inner, outer uintptr }

type cached struct {
	returnAddrs
	site *status.Site
}

var (
	recent        [1024]atomic.Pointer[cached] // direct-mapped, in front of byReturnAddrs
	byReturnAddrs sync.Map                     // returnAddrs to *cached
	byPC          sync.Map                     // uintptr to *status.Site
)

// OfCaller is called by a helper of an exported function, and returns the line
// that called that function. It is the same pointer every time, so that a plugin
// can be told of each line once. It is quickest when the helper is inlined.
//
// Unwinding with runtime.Callers takes longer than all the rest of queueing a
// command. So it is done once for each pair of return addresses, which frame
// pointers give almost for free.
//
//go:noinline
func OfCaller() *status.Site {
	var key returnAddrs
	key.inner, key.outer = returnAddresses()
	slot := &recent[(key.inner^key.outer*31^key.outer>>10)%uintptr(len(recent))]
	if k := slot.Load(); k != nil && k.returnAddrs == key {
		return k.site
	}
	if key.inner != 0 {
		if k, ok := byReturnAddrs.Load(key); ok {
			slot.Store(k.(*cached))
			return k.(*cached).site
		}
	}

	var pc [1]uintptr
	runtime.Callers(4, pc[:])
	site := siteAt(pc[0])
	// The pair stands for the line only if the line is in one of those two frames:
	// wrappers, such as a method value's, can put it further out.
	if key.inner != 0 && (pc[0] == key.outer || sameFunction(pc[0], key.inner)) {
		byReturnAddrs.Store(key, &cached{key, site})
	}
	return site
}

func sameFunction(a, b uintptr) bool {
	f, g := runtime.FuncForPC(a), runtime.FuncForPC(b)
	return f != nil && g != nil && f.Entry() == g.Entry()
}

// registryPackage calls on the program's behalf; its lines would tell a user nothing.
const registryPackage = "github.com/accelkit/accelkit/registry."

func siteAt(pc uintptr) *status.Site {
	site, ok := byPC.Load(pc)
	if !ok {
		fresh := &status.Site{}
		if frame, _ := runtime.CallersFrames([]uintptr{pc}).Next(); !strings.HasPrefix(frame.Function, registryPackage) {
			fresh.File, fresh.Line = frame.File, frame.Line
		}
		site, _ = byPC.LoadOrStore(pc, fresh)
	}
	return site.(*status.Site)
}
