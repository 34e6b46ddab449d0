package engine

import (
	"unsafe"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/driver/cgen"
	"github.com/accelkit/accelkit/accel/status"
)

// kernel is a function of a loaded module.
type kernel struct {
	function uintptr
	// generated is nil unless it was written in Go.
	generated *cgen.Kernel
}

// maxArguments is the most that a native kernel takes: 4 KiB of parameters, at 4 bytes each.
const maxArguments = 1024

// arguments is the room in which an issuer lays out launch after launch.
type arguments struct {
	launch Launch
	err    error // the first from locate

	// A Go kernel takes one struct of words.
	words   []uint64
	toWords *uint64

	native *nativeArguments
}

// nativeArguments has a pointer for every parameter that a kernel could have.
// A runtime reads as many as the kernel declares, and where it cannot tell the
// engine how many that is, a launch with too few must give it zeros to read.
type nativeArguments struct {
	pointers [maxArguments]*uint64
	values   [2 * maxArguments]uint64 // the second half is for a last parameter that is a large struct
	used     int
}

func (s *stream) launch(l *driver.Launch) error {
	d, a := s.dev, &s.issuer.args
	k, err := s.issuer.kernels.get(l.Kernel, func() (*kernel, error) { return d.findKernel(l.Kernel) })
	if err != nil {
		return err
	}

	a.err = nil
	a.launch = Launch{Launch: l, Stream: s.native, Function: k.function, Generated: k.generated != nil}
	if k.generated != nil {
		s.issuer.mayFault = true
		a.words = k.generated.AppendArgs(a.words[:0], l, uint64(s.record.address), s.issuer.seq, s.locate)
		a.toWords = &a.words[0]
		a.launch.Params = uintptr(unsafe.Pointer(&a.toWords))
	} else {
		a.launch.Params = s.layOut(l.Args)
	}
	if a.err != nil {
		return a.err
	}
	return d.runtime.Launch(&a.launch)
}

func (d *device) findKernel(h driver.Handle) (*kernel, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	if k := d.kernels[h]; k != nil {
		return k, nil
	}
	return nil, unknownHandle("a kernel", h)
}

// locate returns the address of an argument, and keeps any error for launch.
func (s *stream) locate(span driver.Span) uint64 {
	address, err := s.address(span)
	if a := &s.issuer.args; a.err == nil {
		a.err = err
	}
	return uint64(address)
}

// layOut returns the address of an array of pointers to a native kernel's arguments.
func (s *stream) layOut(args []driver.Arg) uintptr {
	a := &s.issuer.args
	if len(args) > maxArguments {
		a.err = status.Errorf(status.InvalidArgument, "%d arguments are past the limit of %d", len(args), maxArguments)
		return 0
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
			n.values[i] = s.locate(arg.Buffer)
		}
	}
	return uintptr(unsafe.Pointer(&n.pointers))
}
