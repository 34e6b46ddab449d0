// Package goroutine tells goroutines apart, quickly enough to do it for every collective.
package goroutine

import (
	"bytes"
	"runtime"
	"slices"
	"sync"
)

// ID returns the number that the calling goroutine has in a stack trace. No other ever has it.
func ID() uint64 {
	if offset, ok := idOffset(); ok {
		return descriptorWord(offset)
	}
	return idFromTrace()
}

// searchedBytes is less than the size of the runtime's descriptor of a goroutine.
const searchedBytes = 256

// idOffset finds the id in the runtime's descriptor, whose layout changes between releases
// of Go. It is the one word that agrees with the stack trace in several goroutines.
var idOffset = sync.OnceValues(func() (uintptr, bool) {
	var offsets []uintptr
	for offset := uintptr(0); offset < searchedBytes; offset += 8 {
		offsets = append(offsets, offset)
	}
	for range 3 {
		var probe sync.WaitGroup
		probe.Go(func() {
			id := idFromTrace()
			offsets = slices.DeleteFunc(offsets, func(offset uintptr) bool { return descriptorWord(offset) != id })
		})
		probe.Wait()
	}
	if len(offsets) != 1 {
		return 0, false
	}
	return offsets[0], true
})

var traceBuffers = sync.Pool{New: func() any { return new([32]byte) }}

// idFromTrace reads the id from "goroutine 7 [running]:", which takes microseconds.
func idFromTrace() (id uint64) {
	buffer := traceBuffers.Get().(*[32]byte)
	defer traceBuffers.Put(buffer)
	for _, c := range bytes.TrimPrefix(buffer[:runtime.Stack(buffer[:], false)], []byte("goroutine ")) {
		if c < '0' || c > '9' {
			break
		}
		id = id*10 + uint64(c-'0')
	}
	return id
}
