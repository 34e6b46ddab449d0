package cudalike

import (
	"unsafe"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/backend/engine"
)

// Launch is a run of a kernel, in the vendor's terms.
type Launch struct {
	*driver.Launch
	Stream, Function uintptr
	// Params is the address of an array of pointers to the arguments.
	Params uintptr
	// Generated says that the kernel was written in Go.
	Generated bool
}

// maxArguments is the most that a native kernel takes: 4 KiB of parameters, at 4 bytes each.
const maxArguments = 1024

// arguments is the memory in which a queue lays out each launch. It is reused, so that a launch allocates nothing.
type arguments struct {
	launch Launch

	// A Go kernel takes one struct of words.
	words   []uint64
	toWords *uint64

	native *nativeArguments
}

// nativeArguments has a pointer for every parameter that a kernel could have.
// A runtime reads as many as the kernel declares, and where it cannot
// tell how many that is, a launch with too few must give it zeros to read.
type nativeArguments struct {
	pointers [maxArguments]*uint64
	values   [2 * maxArguments]uint64 // the second half is for a last parameter that is a large struct
	used     int
}

// Launch lays out the kernel's arguments, and calls the vendor.
func (q *queue) Launch(l *engine.Launch) (err error) {
	a := &q.args
	a.launch = Launch{Launch: l.Launch, Stream: q.handle, Function: l.Function.(uintptr), Generated: l.Generated != nil}
	if l.Generated != nil {
		a.launch.Params = a.layOutGenerated(l)
	} else if a.launch.Params, err = a.layOutNative(l); err != nil {
		return err
	}
	return q.context.bindings.Launch(&a.launch)
}

// layOutGenerated returns the address of a pointer to a Go kernel's one argument.
func (a *arguments) layOutGenerated(l *engine.Launch) uintptr {
	next := 0 // AppendArgs asks for buffers in the order of the arguments
	address := func(span driver.Span) uint64 {
		for ; next < len(l.Args); next++ {
			if buffer := l.Buffers[next]; buffer.Memory != nil && l.Args[next].Buffer == span {
				return uint64(buffer.Address())
			}
		}
		return 0
	}
	a.words = l.Generated.AppendArgs(a.words[:0], l.Launch, uint64(l.Record.Address()), l.Tag, address)
	a.toWords = &a.words[0]
	return uintptr(unsafe.Pointer(&a.toWords))
}

// layOutNative returns the address of an array of pointers to a native kernel's arguments.
func (a *arguments) layOutNative(l *engine.Launch) (uintptr, error) {
	args := l.Args
	if len(args) > maxArguments {
		return 0, status.Errorf(status.InvalidArgument, "%d arguments are past the limit of %d", len(args), maxArguments)
	}
	if a.native == nil {
		a.native = &nativeArguments{}
		for i := range a.native.pointers {
			a.native.pointers[i] = &a.native.values[i]
		}
	}
	n := a.native
	clear(n.values[:n.used])
	n.used = len(args)
	for i := range args {
		if arg := &args[i]; arg.Value.Type != 0 {
			n.values[i] = arg.Value.Bits // little-endian, so a narrower value is in front
		} else {
			n.values[i] = uint64(l.Buffers[i].Address())
		}
	}
	return uintptr(unsafe.Pointer(&n.pointers)), nil
}
