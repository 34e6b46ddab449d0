package hip

import (
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/meaning"
)

func families() []status.Table {
	return []status.Table{*hipStatus, *hiprtcStatus, *rcclStatus, *scclStatus}
}

const logAdvice = "Run again with AMD_LOG_LEVEL=3, and read the kernel's log (dmesg)."

// As of HIP 7. Of two names for one number, the second is deprecated.
// From 911 on, the numbers do not mean what CUDA's do.
var hipStatus = meaning.Table("hip",
	meaning.Row(0, "hipSuccess", meaning.Success),
	meaning.Row(1, "hipErrorInvalidValue", meaning.InvalidValue),
	meaning.Row(2, "hipErrorOutOfMemory", meaning.OutOfDeviceMemory),
	meaning.Row(2, "hipErrorMemoryAllocation", meaning.OutOfDeviceMemory),
	meaning.Row(3, "hipErrorNotInitialized", meaning.NotInitialized),
	meaning.Row(3, "hipErrorInitializationError", meaning.NotInitialized),
	meaning.Row(4, "hipErrorDeinitialized", meaning.ShuttingDown),
	meaning.Row(5, "hipErrorProfilerDisabled", meaning.ProfilerDisabled),
	meaning.Row(6, "hipErrorProfilerNotInitialized", meaning.ProfilerNotInitialized),
	meaning.Row(7, "hipErrorProfilerAlreadyStarted", meaning.ProfilerStarted),
	meaning.Row(8, "hipErrorProfilerAlreadyStopped", meaning.ProfilerStopped),
	meaning.Row(9, "hipErrorInvalidConfiguration", meaning.LaunchShape),
	meaning.Row(12, "hipErrorInvalidPitchValue", meaning.InvalidPitch),
	meaning.Row(13, "hipErrorInvalidSymbol", meaning.InvalidSymbol),
	meaning.Row(17, "hipErrorInvalidDevicePointer", meaning.InvalidDeviceAddress),
	meaning.Row(21, "hipErrorInvalidMemcpyDirection", meaning.InvalidDirection),
	meaning.Row(35, "hipErrorInsufficientDriver", meaning.DriverTooOld),
	meaning.Row(52, "hipErrorMissingConfiguration", meaning.LaunchNotConfigured),
	meaning.Row(53, "hipErrorPriorLaunchFailure", meaning.LaunchAfterFailure),
	meaning.Row(98, "hipErrorInvalidDeviceFunction", meaning.LaunchNoFunction),
	meaning.Row(100, "hipErrorNoDevice", meaning.NoDevice),
	meaning.Row(101, "hipErrorInvalidDevice", meaning.NoSuchDevice),
	meaning.Row(200, "hipErrorInvalidImage", meaning.InvalidImage),
	meaning.Row(201, "hipErrorInvalidContext", meaning.NoContext),
	meaning.Row(202, "hipErrorContextAlreadyCurrent", meaning.ContextCurrent),
	meaning.Row(205, "hipErrorMapFailed", meaning.MapFailed),
	meaning.Row(205, "hipErrorMapBufferObjectFailed", meaning.MapFailed),
	meaning.Row(206, "hipErrorUnmapFailed", meaning.UnmapFailed),
	meaning.Row(207, "hipErrorArrayIsMapped", meaning.ArrayMapped),
	meaning.Row(208, "hipErrorAlreadyMapped", meaning.AlreadyMapped),
	meaning.Row(209, "hipErrorNoBinaryForGpu", meaning.WrongArchitecture),
	meaning.Row(210, "hipErrorAlreadyAcquired", meaning.AlreadyAcquired),
	meaning.Row(211, "hipErrorNotMapped", meaning.NotMapped),
	meaning.Row(212, "hipErrorNotMappedAsArray", meaning.NotMappedAsArray),
	meaning.Row(213, "hipErrorNotMappedAsPointer", meaning.NotMappedAsPointer),
	meaning.Row(214, "hipErrorECCNotCorrectable", meaning.MemoryCorrupt),
	meaning.Row(215, "hipErrorUnsupportedLimit", meaning.LimitNotSupported),
	meaning.Row(216, "hipErrorContextAlreadyInUse", meaning.ContextInUse),
	meaning.Row(217, "hipErrorPeerAccessUnsupported", meaning.PeerNotSupported),
	meaning.Row(218, "hipErrorInvalidKernelFile", meaning.InvalidImage),
	meaning.Row(219, "hipErrorInvalidGraphicsContext", meaning.GraphicsContext),
	meaning.Row(300, "hipErrorInvalidSource", meaning.DoesNotCompile),
	meaning.Row(301, "hipErrorFileNotFound", meaning.FileNotFound),
	meaning.Row(302, "hipErrorSharedObjectSymbolNotFound", meaning.UnresolvedSymbol),
	meaning.Row(303, "hipErrorSharedObjectInitFailed", meaning.ModuleInitFailed),
	meaning.Row(304, "hipErrorOperatingSystem", meaning.SystemCall),
	meaning.Row(400, "hipErrorInvalidHandle", meaning.InvalidHandle),
	meaning.Row(400, "hipErrorInvalidResourceHandle", meaning.InvalidHandle),
	meaning.Row(401, "hipErrorIllegalState", meaning.WrongState),
	meaning.Row(500, "hipErrorNotFound", meaning.NameNotFound),
	meaning.Row(600, "hipErrorNotReady", meaning.Pending),
	meaning.Row(700, "hipErrorIllegalAddress", meaning.IllegalAddress),
	meaning.Row(701, "hipErrorLaunchOutOfResources", meaning.LaunchTooLarge),
	meaning.Row(702, "hipErrorLaunchTimeOut", meaning.Watchdog),
	meaning.Row(704, "hipErrorPeerAccessAlreadyEnabled", meaning.PeerEnabled),
	meaning.Row(705, "hipErrorPeerAccessNotEnabled", meaning.PeerNotEnabled),
	meaning.Row(708, "hipErrorSetOnActiveProcess", meaning.ContextActive),
	meaning.Row(709, "hipErrorContextIsDestroyed", meaning.ContextDestroyed),
	meaning.Row(710, "hipErrorAssert", meaning.Assertion),
	meaning.Row(712, "hipErrorHostMemoryAlreadyRegistered", meaning.HostRegistered),
	meaning.Row(713, "hipErrorHostMemoryNotRegistered", meaning.HostNotRegistered),
	meaning.Row(719, "hipErrorLaunchFailure", meaning.Exception),
	meaning.Row(720, "hipErrorCooperativeLaunchTooLarge", meaning.LaunchCooperative),
	meaning.Row(801, "hipErrorNotSupported", meaning.NotSupported),
	meaning.Row(900, "hipErrorStreamCaptureUnsupported", meaning.CaptureUnsupported),
	meaning.Row(901, "hipErrorStreamCaptureInvalidated", meaning.CaptureInvalidated),
	meaning.Row(902, "hipErrorStreamCaptureMerge", meaning.CaptureMerge),
	meaning.Row(903, "hipErrorStreamCaptureUnmatched", meaning.CaptureUnmatched),
	meaning.Row(904, "hipErrorStreamCaptureUnjoined", meaning.CaptureUnjoined),
	meaning.Row(905, "hipErrorStreamCaptureIsolation", meaning.CaptureIsolation),
	meaning.Row(906, "hipErrorStreamCaptureImplicit", meaning.CaptureImplicit),
	meaning.Row(907, "hipErrorCapturedEvent", meaning.CapturedEvent),
	meaning.Row(908, "hipErrorStreamCaptureWrongThread", meaning.CaptureWrongThread),
	meaning.Row(910, "hipErrorGraphExecUpdateFailure", meaning.GraphUpdate),
	meaning.Row(911, "hipErrorInvalidChannelDescriptor", meaning.InvalidChannel),
	meaning.Row(912, "hipErrorInvalidTexture", meaning.InvalidTexture),
	meaning.Row(914, "hipErrorInvalidResourceType", meaning.InvalidResourceType),
	meaning.Row(915, "hipErrorInvalidResourceConfiguration", meaning.InvalidResourceSetup),
	meaning.Row(916, "hipErrorStreamDetached", meaning.Of(status.InvalidUsage, "the stream's context has been destroyed")),
	meaning.Row(999, "hipErrorUnknown", meaning.Bug.Advise(logAdvice)),
	meaning.Row(1052, "hipErrorRuntimeMemory", meaning.Of(status.Internal, "a memory call to the HSA runtime failed").Advise(logAdvice)),
	meaning.Row(1053, "hipErrorRuntimeOther", meaning.Of(status.Internal, "a call to the HSA runtime failed").Advise(logAdvice)),
	meaning.Row(1054, "hipErrorInvalidClusterSize", meaning.LaunchCluster),
)

var hiprtcStatus = meaning.RuntimeCompiler("hiprtc", "HIPRTC",
	meaning.Row(100, "HIPRTC_ERROR_LINKING", meaning.Of(status.CompileFailed, "the code does not link")),
)

// RCCL keeps NCCL's names, CUDA's among them.
var rcclStatus = meaning.Collectives("rccl", "nccl", "UnhandledCudaError", "HIP",
	meaning.Row(8, "ncclTimeout", meaning.RanksTimedOut),
)

// Of SCCL, only these result codes are public.
var scclStatus = meaning.Collectives("sccl", "sccl", "UnhandledHipError", "HIP")
