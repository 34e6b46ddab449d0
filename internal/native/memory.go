package native

import (
	"bytes"
	"unsafe"
)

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
