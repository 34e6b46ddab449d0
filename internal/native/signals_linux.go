package native

import (
	"structs"
	"sync"
	"syscall"
	"unsafe"
)

// sigaction is the C library's struct of that name, on amd64 and arm64.
type sigaction struct {
	_        structs.HostLayout
	handler  uintptr
	mask     [16]uint64
	flags    int32
	restorer uintptr
}

const (
	// A handler above this is a function, and not SIG_DFL or SIG_IGN.
	ignoreSignal  = 1
	onSignalStack = 0x08000000 // SA_ONSTACK
)

var signals struct {
	sync.Mutex
	savers int
	saved  [32]sigaction
}

var setSigaction = sync.OnceValue(func() Func { return Process().Func("sigaction") })

// KeepSignalHandlers saves the process's signal handlers, and returns a function that restores them.
// It goes around calls into a library that installs its own, as any that links LLVM does:
// those would take SIGTERM from a plugin, and Go's own faults from its runtime.
//
// A library's handler of SIGFPE stays, for PoCL needs it to step over a kernel's division by
// zero and Go never raises that signal. It is only made to run on the signal stack, as Go requires.
func KeepSignalHandlers() (restore func()) {
	signals.Lock()
	defer signals.Unlock()
	// Only the first of overlapping calls saves: a later one might see handlers that a library has just installed.
	if signals.savers++; signals.savers == 1 {
		for number := 1; number < len(signals.saved); number++ {
			setSigaction().Call(uintptr(number), 0, uintptr(unsafe.Pointer(&signals.saved[number])))
		}
	}
	return restoreSignalHandlers
}

func restoreSignalHandlers() {
	signals.Lock()
	defer signals.Unlock()
	signals.savers--
	for number := 1; number < len(signals.saved); number++ {
		var now sigaction
		setSigaction().Call(uintptr(number), 0, uintptr(unsafe.Pointer(&now)))
		wanted := signals.saved[number]
		// A library that puts a handler back with signal(3) drops its flags.
		unchanged := now.handler == wanted.handler && now.flags&onSignalStack == wanted.flags&onSignalStack
		if unchanged || now.handler <= ignoreSignal || sharesFaults(syscall.Signal(number), now) {
			continue
		}
		if syscall.Signal(number) == syscall.SIGFPE {
			wanted = now
			wanted.flags |= onSignalStack
		}
		setSigaction().Call(uintptr(number), uintptr(unsafe.Pointer(&wanted)), 0)
	}
}

// sharesFaults reports whether a handler of bad accesses is installed as Go's own is: on the signal
// stack, with other signals blocked. Such a one is written to live in a Go process, and to pass its faults on.
func sharesFaults(number syscall.Signal, action sigaction) bool {
	const standardSignals = (1<<31 - 1) &^ (1<<(syscall.SIGKILL-1) | 1<<(syscall.SIGSTOP-1))
	return (number == syscall.SIGSEGV || number == syscall.SIGBUS) &&
		action.flags&onSignalStack != 0 && action.mask[0]&standardSignals == standardSignals
}
