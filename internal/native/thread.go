package native

import (
	"runtime"

	"github.com/ebitengine/purego"
)

// Thread makes all the calls of a library that keeps state in the thread that first called it.
type Thread struct{ calls chan func() }

// StartThread returns a thread that lasts as long as the process.
func StartThread() *Thread {
	t := &Thread{make(chan func())}
	go func() {
		runtime.LockOSThread()
		for call := range t.calls {
			call()
		}
	}()
	return t
}

// On returns a copy of f whose calls are all made by a thread.
func (f Func) On(t *Thread) Func {
	f.thread = t
	return f
}

func (t *Thread) call(address uintptr, args []uintptr) uintptr {
	result := make(chan uintptr)
	t.calls <- func() {
		word, _, _ := purego.SyscallN(address, args...)
		result <- word
	}
	return <-result
}
