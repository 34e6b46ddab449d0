// Package engine implements accel/driver once, for every vendor whose library has
// the shape of CUDA's driver API. A driver describes its vendor with a [Vendor]:
// symbols, flags and the few calls that differ.
//
// Every call into a vendor's runtime is made on a locked thread that has the
// device's context. Each stream has such a thread, which issues its commands
// and may block without harm to the others. Completion is found from the
// vendor's events, never from callbacks: Go holds those back for as long as a
// package's init runs, and a linked driver serves from its init.
package engine

import (
	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/driver/cgen"
	"github.com/accelkit/accelkit/internal/machine"
	"github.com/accelkit/accelkit/internal/native"
)

// Vendor is what tells one driver from another.
type Vendor struct {
	Description driver.Description
	// Dialect is what Go kernels become, and Language the format of such source.
	Dialect  cgen.Dialect
	Language driver.Format
	// Images are the formats that the runtime loads with no compiler.
	Images []driver.Format

	// These load one library each. Only the runtime is required: without another,
	// a device lacks its feature. Symmetric is nil if the vendor has no such library.
	Runtime     func(driver.Options) (Runtime, error)
	Compiler    func(driver.Options) (Compiler, error)
	Collectives func(driver.Options) (Collectives, error)
	Symmetric   func(driver.Options) (Symmetric, error)

	// For the doctor: where the devices show on a host, and the failed checks for
	// releases that do not work together. Mismatches may be nil.
	Machine    machine.Vendor
	Mismatches func(Installed) []driver.Check
}

// Runtime is the library that drives the devices.
type Runtime interface {
	About() *Library
	// Common returns the calls that have one shape for all vendors.
	Common() *Calls
	// UUID spells a UUID as the vendor's own tools do.
	UUID(raw [16]byte) string
	// Inspect fills in a device's Arch and Limits, and those Features that depend on it.
	Inspect(device uintptr, info *driver.Info) error
	// LoadModule loads an image, which stays in place until the module is unloaded.
	LoadModule(image Image) (module uintptr, err error)
	// Function finds a kernel. Of its description it fills in all but the Handle.
	Function(device, module uintptr, name string) (function uintptr, k driver.Kernel, err error)
	// Launch queues a kernel. It does not allocate, unless it fails.
	Launch(l *Launch) error
}

// Launch is a run of a kernel, in the runtime's terms.
type Launch struct {
	*driver.Launch
	Stream, Function uintptr
	// Params is the address of an array of pointers to the arguments.
	Params uintptr
	// Generated says that the kernel was written in Go.
	Generated bool
}

// Calls are the runtime's functions that differ between vendors in name alone.
// Where one vendor's takes a last argument that another's lacks, all are passed it.
type Calls struct {
	Library
	// Pending is the status with which a query says "not yet".
	Pending int
	Flags   Flags

	Init         native.Func // (0); a runtime that starts itself lacks it
	DeviceCount  native.Func // (*int32)
	DeviceGet    native.Func // (*device, ordinal)
	DeviceName   native.Func // (buffer, length, device)
	DeviceUUID   native.Func // (*[16]byte, device)
	DevicePCI    native.Func // (buffer, length, device)
	DeviceMemory native.Func // (*size, device)
	Attribute    native.Func // (*int32, attribute, device)

	// A vendor with no contexts lacks the first two, and its SetCurrent takes the ordinal.
	RetainContext  native.Func // (*context, device)
	ReleaseContext native.Func // (device)
	SetCurrent     native.Func // (context)
	Synchronize    native.Func // ()

	MemoryInfo native.Func // (*free, *total)
	Alloc      native.Func // (*address, size)
	Free       native.Func // (address)
	HostAlloc  native.Func // (*pointer, size, flags)
	HostFree   native.Func // (pointer)
	// A vendor whose devices cannot address host memory lacks these three.
	HostRegister   native.Func // (pointer, size, flags)
	HostUnregister native.Func // (pointer)
	HostAddress    native.Func // (*address, pointer, 0)

	CopyToDevice, CopyToHost, CopyOnDevice native.Func // (dst, src, size, stream)
	Set8, Set16, Set32                     native.Func // (dst, value, count, stream)

	PriorityRange   native.Func // (*least, *greatest)
	StreamCreate    native.Func // (*stream, flags, priority)
	StreamDestroy   native.Func // (stream)
	StreamWaitEvent native.Func // (stream, event, 0)

	EventCreate      native.Func // (*event, flags)
	EventDestroy     native.Func // (event)
	EventRecord      native.Func // (event, stream)
	EventQuery       native.Func // (event)
	EventSynchronize native.Func // (event)
	EventElapsed     native.Func // (*float32 milliseconds, start, end)

	ModuleUnload native.Func // (module)
}

// Flags are a vendor's values for the flags that the engine passes.
type Flags struct {
	// Stream makes a stream independent of the default one.
	Stream uintptr
	// Event and TimedEvent make an event whose waiter sleeps, without and with a time stamp.
	Event, TimedEvent uintptr
	// HostAlloc and HostRegister make host memory that the device can address.
	HostAlloc, HostRegister uintptr
}

// Common lets a struct that embeds Calls be a [Runtime].
func (c *Calls) Common() *Calls { return c }

// NoSuchKernel returns the error for the status with which a module says that it lacks a name.
func (c *Calls) NoSuchKernel(number int) error {
	return c.Statuses.Errorf(number, `a kernel keeps its name only if it is extern "C"`)
}

// Image is a module as the runtime loads it.
type Image struct {
	Format driver.Format
	Data   []byte
}

// Compiler is the library that turns the vendor's language into images. It needs no device.
type Compiler interface {
	About() *Library
	// Identity tells this compiler from any other whose output could differ.
	Identity() string
	// Target returns the format that Compile gives for an architecture, or
	// Unsupported if the compiler cannot serve it.
	Target(arch string) (driver.Format, error)
	// Compile builds a source for an architecture that Target accepts.
	// A mistake in the source is CompileFailed, with the compiler's log.
	Compile(source driver.Source, arch string) ([]byte, error)
}

// Collectives is the library that runs collective operations.
type Collectives interface {
	About() *Library
	// Common returns the calls that have one shape for all vendors.
	Common() *CollectiveCalls
	// Join starts to make a communicator on the thread's device and returns the
	// native status. If that is "in progress", so is State until all have joined.
	Join(id []byte, rank, size, ordinal int) (comm uintptr, number int)
	// State returns the native status of a communicator's work in the background.
	// Room is on the heap, for a library that needs somewhere to write it.
	State(comm uintptr, room *int32) int
	// Explain returns what the library can add about its last failure, or "".
	Explain(comm uintptr) string
}

// CollectiveCalls are the collective library's functions that differ in name alone.
type CollectiveCalls struct {
	Library
	// Pending is the status of a call that goes on in the background.
	Pending int
	IDSize  int
	// Types and Ops give the library's numbers for those that it has. Uint8 and Int32 are required.
	Types map[driver.Type]uintptr
	Ops   map[driver.Op]uintptr

	NewID native.Func // (*id)
	// Collect, which a library may lack, follows every call that succeeds, on its thread.
	Collect native.Func // (comm, *int32)
	// Finalize, which a library may lack, starts to flush what is left to send.
	Finalize, Destroy, Abort native.Func // (comm)

	AllReduce, ReduceScatter native.Func // (src, dst, count, type, op, comm, stream)
	Reduce                   native.Func // (src, dst, count, type, op, root, comm, stream)
	Broadcast                native.Func // (src, dst, count, type, root, comm, stream)
	AllGather                native.Func // (src, dst, count, type, comm, stream)
	Send, Receive            native.Func // (buffer, count, type, peer, comm, stream)
	GroupStart, GroupEnd     native.Func // ()
}

// Common lets a struct that embeds CollectiveCalls be a [Collectives].
func (c *CollectiveCalls) Common() *CollectiveCalls { return c }

// Symmetric is the library that gives ranks memory which the others can address.
// A process has one place in one set of ranks, for good. Calls do not overlap.
type Symmetric interface {
	About() *Library
	// NewID returns the bytes by which the ranks find each other, of which there are IDSize.
	NewID() ([]byte, error)
	IDSize() int
	// Init, Alloc and Free return once every rank has made the same call.
	Init(id []byte, rank, size int) error
	Alloc(size int64) (address uintptr, err error)
	Free(address uintptr)
	// Issue queues a Put, Get or WaitSignal, whose spans begin at the given
	// addresses. It does not allocate.
	Issue(stream uintptr, c *driver.Command, dst, src, signal uintptr)
	// Flush holds a stream until the puts before it have landed.
	Flush(stream uintptr)
}
