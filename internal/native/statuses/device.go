package statuses

import "github.com/accelkit/accelkit/accel/status"

// Reopen is the advice for any fatal status.
const Reopen = "Close the device and open it again."

const (
	findKernel    = Reopen + " To find the launch at fault, add sync=1 to the address."
	checkHardware = Reopen + " If it happens again, read the kernel's log (dmesg) and take the device out of service."
)

// Success, and waiting for it.
var (
	Success = Of(status.OK, "success")
	Pending = Of(status.InProgress, "the work has not finished yet")
)

// Bad values and misuse.
var (
	InvalidValue         = Of(status.InvalidArgument, "an argument is out of range")
	InvalidHostAddress   = Of(status.InvalidArgument, "the host address is not valid")
	InvalidDeviceAddress = Of(status.InvalidArgument, "the address is not in the device's memory")
	InvalidDirection     = Of(status.InvalidArgument, "the direction of the copy is not valid")
	InvalidPitch         = Of(status.InvalidArgument, "the pitch is out of range")
	InvalidSymbol        = Of(status.InvalidArgument, "the symbol is not valid")
	InvalidTexture       = Of(status.InvalidArgument, "the texture is not valid")
	InvalidChannel       = Of(status.InvalidArgument, "the channel format is not valid")
	InvalidResourceType  = Of(status.InvalidArgument, "the operation does not take this kind of resource")
	InvalidResourceSetup = Of(status.InvalidArgument, "the resources are too few for the operation, or do not suit it")
	NameNotFound         = Of(status.InvalidArgument, "there is no kernel or variable of that name").
				Advise("Declare a native kernel extern \"C\", or C++ changes its name.")
	FileNotFound      = Of(status.InvalidArgument, "the file does not exist")
	InvalidHandle     = Of(status.InvalidUsage, "the handle was destroyed, or never valid")
	WrongState        = Of(status.InvalidUsage, "the object is in no state for this operation")
	NotInitialized    = Of(status.InvalidUsage, "the library has not been initialised")
	NoContext         = Of(status.InvalidUsage, "the thread has no valid context")
	ContextCurrent    = Of(status.InvalidUsage, "the context is current already")
	ContextInUse      = Of(status.InvalidUsage, "another thread has the context")
	ContextActive     = Of(status.InvalidUsage, "the device is in use, so its flags cannot change")
	NotPermitted      = Of(status.InvalidUsage, "the operation is not allowed here")
	PeerEnabled       = Of(status.InvalidUsage, "access to the peer is on already")
	PeerNotEnabled    = Of(status.InvalidUsage, "access to the peer has not been turned on")
	HostRegistered    = Of(status.InvalidUsage, "the host memory is registered already")
	HostNotRegistered = Of(status.InvalidUsage, "the host memory is not registered")
)

// The machine and its installation.
var (
	NoDevice = Of(status.Unavailable, "no device is visible").
			Advise("Run accelctl doctor, which says why.")
	NoSuchDevice = Of(status.Unavailable, "there is no such device").
			Advise("Run accelctl devices to list them.")
	DeviceBusy = Busy("the device is busy, or reserved").
			Advise("See what else uses it, and whether its compute mode admits one process only.")
	DriverTooOld = Of(status.Unavailable, "the installed driver is too old for this").
			Advise("Update the device's driver.")
	DriverMismatch = Of(status.Unavailable, "the driver's library and its kernel module are of different releases").
			Advise("After an upgrade, reboot. In a container, use the host's driver library and not one from the image.")
	NotSupported      = Of(status.Unsupported, "the device or its driver does not support this")
	LimitNotSupported = Of(status.Unsupported, "the device has no such limit")
	PeerNotSupported  = Of(status.Unsupported, "these devices cannot reach each other's memory")
	OutOfDeviceMemory = Of(status.OutOfMemory, "the device has too little free memory").
				Advise("Free buffers, ask for less, or see what else uses the device.")
	OutOfHostMemory = Of(status.OutOfMemory, "the host has too little free memory")
	SystemCall      = Of(status.System, "a call to the operating system failed").
			Advise("Look at the kernel's log (dmesg), and at limits on open files and locked memory.")
	TimedOut   = Of(status.Timeout, "the time allowed ran out")
	PeerFailed = Of(status.Remote, "another rank failed, or the network to it did").
			Advise("Find the rank that failed first, and read its log.")
	RanksTimedOut = Of(status.Timeout, "the other ranks did not answer in time").
			Advise("Check that every rank is alive and makes the same calls in the same order.")
	Bug = Of(status.Internal, "the library failed inside, and does not say why")
)

// Compiling and loading.
var (
	DoesNotCompile    = Of(status.CompileFailed, "the source does not compile")
	InvalidImage      = Of(status.CompileFailed, "the module is damaged, or not in a format that the device loads")
	WrongArchitecture = Of(status.CompileFailed, "the module has no code for this device").
				Advise("Compile it for the architecture that accelctl devices shows, or load its source.")
	UnresolvedSymbol = Of(status.CompileFailed, "the module refers to a symbol that nothing defines")
	ModuleInitFailed = Of(status.CompileFailed, "the module failed to initialise")
)

// Launches that are refused.
var (
	LaunchTooLarge = Of(status.LaunchFailed, "the launch needs more registers, memory or arguments than the device has").
			Advise("Launch smaller groups.")
	LaunchShape         = Of(status.LaunchFailed, "the grid, the group or its shared memory is beyond the device's limits")
	LaunchNotConfigured = Of(status.LaunchFailed, "the launch was given no grid")
	LaunchAfterFailure  = Of(status.LaunchFailed, "an earlier launch failed")
	LaunchNoFunction    = Of(status.LaunchFailed, "the kernel does not exist, or was built for another architecture")
	LaunchCooperative   = Of(status.LaunchFailed, "a cooperative launch has more groups than can run at once")
	LaunchCluster       = Of(status.LaunchFailed, "the cluster size does not suit the kernel or its grid")
)

// Faults, after which the device must be closed and opened again.
var (
	IllegalAddress     = Of(status.KernelFault, "a kernel used an address outside its memory").Advise(findKernel)
	MisalignedAddress  = Of(status.KernelFault, "a kernel used a misaligned address").Advise(findKernel)
	WrongAddressSpace  = Of(status.KernelFault, "a kernel used an address with an instruction for another kind of memory").Advise(findKernel)
	IllegalInstruction = Of(status.KernelFault, "a kernel reached an illegal instruction").Advise(findKernel)
	InvalidJump        = Of(status.KernelFault, "a kernel jumped to where there is no code").Advise(findKernel)
	StackFault         = Of(status.KernelFault, "a kernel overflowed or damaged its stack").Advise(findKernel)
	Assertion          = Of(status.KernelFault, "an assertion failed in a kernel").Advise(findKernel)
	Exception          = Of(status.KernelFault, "a kernel raised an exception").Advise(findKernel)
	Watchdog           = Of(status.KernelFault, "a kernel ran for longer than the device allows").
				Advise(Reopen + " Split the work into shorter launches.")
	MemoryCorrupt    = Of(status.DeviceLost, "the device's memory has an error that ECC could not correct").Advise(checkHardware)
	LinkCorrupt      = Of(status.DeviceLost, "a link between devices had an error that could not be corrected").Advise(checkHardware)
	ShuttingDown     = Of(status.DeviceLost, "the driver is shutting down").Advise(Reopen)
	ContextDestroyed = Of(status.DeviceLost, "the context has been destroyed").Advise(Reopen)
)

// Capturing a graph.
var (
	CaptureUnsupported = Of(status.InvalidUsage, "the operation cannot be captured")
	CaptureInvalidated = Of(status.InvalidUsage, "an earlier error spoiled the capture")
	CaptureMerge       = Of(status.InvalidUsage, "the operation would join two separate captures")
	CaptureUnmatched   = Of(status.InvalidUsage, "the capture began on another stream")
	CaptureUnjoined    = Of(status.InvalidUsage, "a branch of the capture was not joined back")
	CaptureIsolation   = Of(status.InvalidUsage, "captured work would depend on work outside the capture")
	CaptureImplicit    = Of(status.InvalidUsage, "the default stream would have to wait for a capture")
	CapturedEvent      = Of(status.InvalidUsage, "the event was recorded in a capture, and cannot be used outside it")
	CaptureWrongThread = Of(status.InvalidUsage, "the capture began on another thread")
	GraphUpdate        = Of(status.InvalidUsage, "the change is more than an instantiated graph can take")
)

// Profilers and graphics.
var (
	ProfilerDisabled       = Of(status.InvalidUsage, "profiling is off for this run")
	ProfilerNotInitialized = Of(status.InvalidUsage, "the profiler has not been initialised")
	ProfilerStarted        = Of(status.InvalidUsage, "the profiler is running already")
	ProfilerStopped        = Of(status.InvalidUsage, "the profiler is stopped already")
	MapFailed              = Of(status.System, "the buffer could not be mapped")
	UnmapFailed            = Of(status.System, "the buffer could not be unmapped")
	ArrayMapped            = Of(status.InvalidUsage, "a mapped array cannot be destroyed")
	AlreadyMapped          = Of(status.InvalidUsage, "the resource is mapped already")
	AlreadyAcquired        = Of(status.InvalidUsage, "the resource is acquired already")
	NotMapped              = Of(status.InvalidUsage, "the resource is not mapped")
	NotMappedAsArray       = Of(status.InvalidUsage, "the resource is not mapped as an array")
	NotMappedAsPointer     = Of(status.InvalidUsage, "the resource is not mapped as a pointer")
	GraphicsContext        = Of(status.InvalidUsage, "the graphics context is not valid")
)
