package native

import (
	"bytes"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

// Func is a C function whose parameters are all integers or pointers.
// The zero Func stands for one that the library lacks.
type Func struct {
	name    string
	address uintptr
	thread  *Thread // nil for the caller's
}

func (f Func) call(args []uintptr) uintptr {
	if f.thread != nil {
		return f.thread.call(f.address, args)
	}
	result, _, _ := purego.SyscallN(f.address, args...)
	return result
}

// Absent is the status that a call of the zero Func returns. No vendor uses the number.
const Absent = -1 << 31

// Found reports whether the library has the function.
func (f Func) Found() bool { return f.address != 0 }

// Name returns the symbol that was bound, which tells alternatives apart.
func (f Func) Name() string { return f.name }

// Call calls a function that returns a 32-bit status. A Go pointer may be passed as
// uintptr(unsafe.Pointer(p)), written out in the argument list: it then stays
// alive and in place during the call. Call allocates; [Func.Fast] does not.
//
//go:uintptrescapes
func (f Func) Call(args ...uintptr) int {
	if !f.Found() {
		return Absent
	}
	return int(int32(f.call(args)))
}

// Word is Call for a function that returns a pointer or a size. The zero Func returns 0.
//
//go:uintptrescapes
func (f Func) Word(args ...uintptr) uintptr {
	if !f.Found() {
		return 0
	}
	return f.call(args)
}

// frames lend purego an argument list that is on the heap already.
var frames = sync.Pool{New: func() any { return new([maxArgs]uintptr) }}

const maxArgs = 16

// Fast is Call with no allocation, for up to 16 arguments. In return, any Go
// memory that they point to must be on the heap and be kept alive by the
// caller, as the fields of a long-lived object are: a stack may move.
func (f Func) Fast(args ...uintptr) int {
	if !f.Found() {
		return Absent
	}
	frame := frames.Get().(*[maxArgs]uintptr)
	copy(frame[:len(args)], args)
	result := f.call(frame[:len(args)])
	frames.Put(frame)
	return int(int32(result))
}

// CString returns a pointer to a copy of s with a NUL after it.
func CString(s string) *byte { return &append([]byte(s), 0)[0] }

// CStrings returns a C array of such copies, which ends with a null pointer.
func CStrings(list []string) **byte {
	array := make([]*byte, len(list)+1)
	for i, s := range list {
		array[i] = CString(s)
	}
	return &array[0]
}

// GoString copies the C string at an address in C's memory. It is "" for a null pointer.
func GoString(address uintptr) string {
	if address == 0 {
		return ""
	}
	start := Pointer(address)
	n := 0
	for *(*byte)(unsafe.Add(start, n)) != 0 {
		n++
	}
	return string(unsafe.Slice((*byte)(start), n))
}

// Text returns the C string in a buffer that a library filled.
func Text(buffer []byte) string {
	text, _, _ := bytes.Cut(buffer, []byte{0})
	return string(text)
}

// Pointer converts an address in C's memory, which the collector never moves.
func Pointer(address uintptr) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&address)) }

// Bytes returns size bytes of C's memory.
func Bytes(address uintptr, size int) []byte { return unsafe.Slice((*byte)(Pointer(address)), size) }

// AddressOf returns the address of memory that does not move: C's, a mapping, or the heap.
func AddressOf(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// loadedPath returns the file behind a handle, or name where the loader does not tell.
func loadedPath(handle uintptr, name string) string {
	const requestLinkMap = 2 // RTLD_DI_LINKMAP
	type linkMap struct{ base, name uintptr }

	var entry uintptr
	if Process().Func("dlinfo").Call(handle, requestLinkMap, uintptr(unsafe.Pointer(&entry))) != 0 {
		return name
	}
	return GoString((*linkMap)(Pointer(entry)).name)
}
