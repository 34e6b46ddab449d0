package mlu

import (
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/meaning"
)

func families() []status.Table {
	return []status.Table{*cnStatus, *cnrtStatus, *cnrtcStatus, *cnclStatus, *cnnlStatus, *mluopStatus}
}

// Failures of the links between devices, which CNDrv calls NCS and TCDP.
var (
	invalidPair     = meaning.Of(status.InvalidUsage, "the link's queue pair is not valid")
	noPair          = meaning.Of(status.InvalidUsage, "the link's queue pair does not exist")
	busyPair        = meaning.Busy("the link's queue pair is in use")
	invalidTemplate = meaning.Of(status.InvalidArgument, "the transfer template is not valid")
	noTemplate      = meaning.Of(status.InvalidUsage, "the transfer template does not exist")
	unequalTransfer = meaning.Of(status.InvalidUsage, "a send and its receive differ in size or in parts")
	noPort          = meaning.Of(status.InvalidArgument, "the device has no such link port")
	notOwner        = meaning.Of(status.InvalidUsage, "the link's resource belongs to another user")
	linkFull        = meaning.Of(status.Unavailable, "the link has no resources left")
	linkDown        = meaning.Of(status.Remote, "the link to another device failed").Advise("Check the MLU-Link ports and cables with cnmon.")
	linkHardware    = meaning.Of(status.DeviceLost, "the hardware of a link failed").Advise(meaning.Reopen)
)

// CNDrv 2.15 and CNRT 6.14. The headers do not say which statuses stick, so
// every fault inside a kernel is taken to be fatal.
var cnStatus, cnrtStatus = meaning.Tables("cn", "cnrt",
	meaning.Both(0, "CN_SUCCESS", "cnrtSuccess", meaning.Success),
	meaning.Both(1, "CN_ERROR_NOT_READY", "cnrtErrorNotReady", meaning.Pending),
	meaning.Both(100002, "CN_ERROR_NOT_INITIALIZED", "cnrtErrorInit", meaning.NotInitialized),
	meaning.Both(100003, "CN_ERROR_DEINITIALIZED", "", meaning.ShuttingDown),
	meaning.Both(100004, "CN_ERROR_NO_DEVICE", "cnrtErrorNoDevice", meaning.NoDevice),
	meaning.Both(100005, "CN_ERROR_INVALID_DEVICE", "cnrtErrorDeviceInvalid", meaning.NoSuchDevice),
	meaning.Both(100006, "CN_ERROR_INVALID_VALUE", "cnrtErrorArgsInvalid", meaning.InvalidValue),
	meaning.Both(100007, "CN_ERROR_OPERATING_SYSTEM", "cnrtErrorSys", meaning.SystemCall),
	meaning.Both(100008, "CN_ERROR_SYSTEM_NOT_READY", "", meaning.Of(status.Unavailable, "the system is not ready for MLU work").
		Advise("Check with cnmon that the kernel driver is installed and loaded.")),
	meaning.Both(100009, "CN_ERROR_SYSTEM_DRIVER_MISMATCH", "", meaning.DriverMismatch),
	meaning.Both(100010, "CN_ERROR_SYSTEM_OUT_OF_MEMORY", "cnrtErrorSysNoMem", meaning.OutOfHostMemory),
	meaning.Both(100011, "CN_ERROR_INVALID_ADDRESS", "", meaning.InvalidHostAddress),
	meaning.Both(100012, "CN_ERROR_FILE_NOT_FOUND", "", meaning.FileNotFound),
	meaning.Both(100013, "CN_ERROR_COMPAT_NOT_SUPPORT_ON_SYSTEM", "", meaning.Of(status.Unavailable, "the visible devices are of different generations").
		Advise("Choose devices of one generation with MLU_VISIBLE_DEVICES.")),
	meaning.Both(100014, "CN_ERROR_INVALID_HANDLE", "cnrtErrorInvalidResourceHandle", meaning.InvalidHandle),
	meaning.Both(100015, "CN_ERROR_ILLEGAL_STATE", "cnrtErrorIllegalState", meaning.WrongState),
	meaning.Both(100016, "CN_ERROR_ECC_UNCORRECTABLE", "", meaning.MemoryCorrupt),
	meaning.Both(100050, "CN_OPS_ERROR_NOT_SUPPORTED", "cnrtErrorNotSupport", meaning.NotSupported),
	meaning.Both(100051, "CN_OPS_ERROR_NOT_PERMITTED", "cnrtErrorOpsNotPermitted", meaning.NotPermitted),
	meaning.Both(100052, "CN_OPS_ERROR_TIMEOUT", "", meaning.TimedOut),
	meaning.Both(100053, "CN_OPS_ERROR_OUT_OF_RESOURCES", "", meaning.Of(status.OutOfMemory, "the device or the host has too little memory for the operation")),
	meaning.Both(100060, "CN_QUEUE_ERROR_INVALID", "cnrtErrorQueue", meaning.Of(status.InvalidUsage, "the queue was destroyed, or one of its kernels failed")),
	meaning.Both(100061, "CN_QUEUE_ERROR_OUT_OF_RESOURCES", "", meaning.Of(status.OutOfMemory, "there is too little memory for another queue")),
	meaning.Both(100080, "CN_NOTIFIER_ERROR_INVALID", "", meaning.InvalidHandle),
	meaning.Both(100081, "CN_NOTIFIER_ERROR_OUT_OF_RESOURCES", "", meaning.Of(status.OutOfMemory, "there is no room for another notifier")),
	meaning.Both(100100, "CN_MEMORY_ERROR_OUT_OF_MEMORY", "cnrtErrorNoMem", meaning.OutOfDeviceMemory),
	meaning.Both(100101, "CN_MEMORY_ERROR_OUT_OF_PROCESS_MAX_MEMORY", "", meaning.Of(status.OutOfMemory, "the process has reached its own limit on device memory").
		Advise("Free buffers, or raise the limit that the environment sets.")),
	meaning.Both(100102, "CN_MEMORY_ERROR_INVALID_ADDRESS", "", meaning.InvalidDeviceAddress),
	meaning.Both(100120, "CN_INVOKE_ERROR_OUT_OF_RESOURCES", "", meaning.LaunchTooLarge),
	meaning.Both(100121, "CN_INVOKE_ERROR_EXECUTED_TIMEOUT", "", meaning.Watchdog),
	meaning.Both(100122, "CN_INVOKE_ERROR_TIMEOUT", "", meaning.Of(status.LaunchFailed, "the launch was not accepted in time; the queue may be full")),
	meaning.Both(100123, "CN_INVOKE_ERROR_ILLEGAL_INSTRUCTION", "", meaning.IllegalInstruction),
	meaning.Both(100124, "CN_INVOKE_ERROR_ADDRESS_SPACE", "", meaning.WrongAddressSpace),
	meaning.Both(100125, "CN_INVOKE_NO_TINYCORE", "", meaning.Of(status.KernelFault, "a kernel failed on a device whose tiny core is off").Advise(meaning.Reopen)),
	meaning.Both(100126, "CN_INVOKE_ERROR_INVALID_PC", "", meaning.InvalidJump),
	meaning.Both(100127, "CN_INVOKE_ERROR_ILLEGAL_OPERAND", "", meaning.Of(status.KernelFault, "an instruction in a kernel had an illegal operand").Advise(meaning.Reopen)),
	meaning.Both(100128, "CN_INVOKE_ERROR_ASSERT", "cnrtErrorAssert", meaning.Assertion),
	meaning.Both(100130, "CN_INVOKE_ERROR_MEMORY_MISALIGNED_ADDRESS", "", meaning.MisalignedAddress),
	meaning.Both(100131, "CN_INVOKE_ERROR_MEMORY_ILLEGAL_ADDRESS", "", meaning.IllegalAddress),
	meaning.Both(100132, "CN_INVOKE_ERROR_KERNEL_TRAP", "cnrtErrorKernelTrap", meaning.Of(status.KernelFault, "a kernel reached a trap").Advise(meaning.Reopen)),
	meaning.Both(100133, "CN_INVOKE_ERROR_KERNEL_USER_TRAP", "cnrtErrorKernelUserTrap", meaning.Of(status.KernelFault, "a kernel reached a trap of its own").Advise(meaning.Reopen)),
	meaning.Both(100134, "CN_INVOKE_ERROR_STACK_OVERFLOW", "", meaning.StackFault),
	meaning.Both(100135, "CN_INVOKE_ERROR_OUT_OF_RANGE_ADDRESS", "", meaning.IllegalAddress),
	meaning.Both(100136, "CN_INVOKE_ERROR_NAN", "", meaning.Of(status.KernelFault, "a kernel stopped at a NaN").Advise(meaning.Reopen)),
	meaning.Both(100137, "CN_INVOKE_ERROR_POSITIVE_INF", "", meaning.Of(status.KernelFault, "a kernel stopped at positive infinity").Advise(meaning.Reopen)),
	meaning.Both(100138, "CN_INVOKE_ERROR_NEGATIVE_INF", "", meaning.Of(status.KernelFault, "a kernel stopped at negative infinity").Advise(meaning.Reopen)),
	meaning.Both(100200, "CN_INVOKE_ERROR", "", meaning.Exception),
	meaning.Both(100201, "CN_CONTEXT_ERROR_INVALID", "", meaning.NoContext),
	meaning.Both(100202, "CN_CONTEXT_ERROR_OUT_OF_RESOURCES", "", meaning.Of(status.OutOfMemory, "there is too little memory for another context")),
	meaning.Both(100300, "CN_ERROR_INVALID_FATBIN", "", meaning.InvalidImage),
	meaning.Both(100301, "CN_ERROR_NOT_FOUND", "cnrtErrorNotFound", meaning.NameNotFound),
	meaning.Both(100302, "CN_ERROR_INVALID_KERNEL", "cnrtErrorInvalidKernel", meaning.InvalidHandle),
	meaning.Both(100303, "CN_FATBIN_ERROR_UNSUPPORTED_VERSION", "cnrtErrorUnsupportedKernelVersion", meaning.Of(status.CompileFailed, "the driver does not support the toolchain that built the module").
		Advise("Compile it again with this machine's toolkit, or update the driver.")),
	meaning.Both(100360, "CN_ERROR_QUEUE_CAPTURE_UNSUPPORTED", "cnrtErrorQueueCaptureUnsupported", meaning.CaptureUnsupported),
	meaning.Both(100361, "CN_ERROR_QUEUE_CAPTURE_INVALIDATED", "cnrtErrorQueueCaptureInvalidated", meaning.CaptureInvalidated),
	meaning.Both(100362, "CN_ERROR_QUEUE_CAPTURE_WRONG_THREAD", "cnrtErrorQueueCaptureWrongThread", meaning.CaptureWrongThread),
	meaning.Both(100363, "CN_ERROR_QUEUE_CAPTURE_MERGED", "cnrtErrorQueueCaptureMerged", meaning.CaptureMerge),
	meaning.Both(100364, "CN_ERROR_QUEUE_CAPTURE_UNJOINED", "cnrtErrorQueueCaptureUnjoined", meaning.CaptureUnjoined),
	meaning.Both(100365, "CN_ERROR_QUEUE_CAPTURE_ISOLATION", "cnrtErrorQueueCaptureIsolation", meaning.CaptureIsolation),
	meaning.Both(100366, "CN_ERROR_QUEUE_CAPTURE_UNMATCHED", "cnrtErrorQueueCaptureUnmatched", meaning.CaptureUnmatched),
	meaning.Both(100400, "CN_ERROR_TASK_TOPO_ENTITY_UPDATE_FAILURE", "cnrtErrorTaskTopoEntityUpdateFailure", meaning.GraphUpdate),
	meaning.Both(101312, "CN_FATBIN_ERROR_NO_KERNEL", "cnrtErrorNoKernel", meaning.Of(status.CompileFailed, "the module has no valid kernel")),
	meaning.Both(101313, "CN_FATBIN_INVALID_IMAGE", "", meaning.InvalidImage),
	meaning.Both(101314, "CN_FATBIN_LIBCNBIN_NOT_FOUND", "", meaning.Of(status.Unavailable, "libcnbin, which loads modules, is missing").
		Advise("Install CNBin, and put $NEUWARE_HOME/lib64 in LD_LIBRARY_PATH.")),
	meaning.Both(101315, "CN_FATBIN_INVALID_ARCH", "cnrtErrorNoModule", meaning.WrongArchitecture),
	meaning.Both(101410, "CN_NCS_ACK_TASK_TIMEOUT", "", meaning.Of(status.Timeout, "a transfer between devices timed out")),
	meaning.Both(101411, "CN_NCS_ACK_QP_INVALID", "", invalidPair),
	meaning.Both(101412, "CN_NCS_ACK_QP_BUSY", "", busyPair),
	meaning.Both(101413, "CN_NCS_ACK_QP_NOT_EXISTS", "", noPair),
	meaning.Both(101414, "CN_NCS_ACK_TEMPLATE_INVALID", "", invalidTemplate),
	meaning.Both(101415, "CN_NCS_ACK_TEMPLATE_NOT_EXISTS", "", noTemplate),
	meaning.Both(101416, "CN_NCS_ACK_PARAM_INVALID", "", meaning.InvalidValue),
	meaning.Both(101417, "CN_NCS_ACK_DECS_CNT_ERR", "", unequalTransfer),
	meaning.Both(101418, "CN_NCS_ACK_SRC_ADDR_ERR", "", meaning.Of(status.InvalidArgument, "the source address of a transfer is not valid")),
	meaning.Both(101419, "CN_NCS_ACK_DST_ADDR_ERR", "", meaning.Of(status.InvalidArgument, "the destination address of a transfer is not valid")),
	meaning.Both(101420, "CN_NCS_ACK_KERNEL_ERR", "", meaning.Of(status.LaunchFailed, "the kernel of a transfer is not valid")),
	meaning.Both(101421, "CN_NCS_ACK_TRIGGER_CNT_ERR", "", meaning.Of(status.InvalidUsage, "a send was triggered an unexpected number of times")),
	meaning.Both(101422, "CN_NCS_ACK_REMOTE_ERR", "", meaning.PeerFailed),
	meaning.Both(101423, "CN_NCS_ACK_LINK_UNCORR_ERR", "", meaning.LinkCorrupt),
	meaning.Both(101424, "CN_NCS_ACK_LINK_ERR", "", linkDown),
	meaning.Both(101425, "CN_NCS_ACK_TASK_EXIST", "", meaning.Of(status.InvalidUsage, "the transfer exists already")),
	meaning.Both(101426, "CN_NCS_ACK_TASK_TYPE_INVALID", "", meaning.Of(status.InvalidArgument, "the transfer is neither a send nor a receive")),
	meaning.Both(101427, "CN_NCS_ACK_DESC_NOT_MATCH", "", unequalTransfer),
	meaning.Both(101449, "CN_NCS_ACK_OTHER", "", meaning.Bug),
	meaning.Both(101450, "CN_TCDP_ACK_INTERNAL_ERROR", "", meaning.Bug),
	meaning.Both(101451, "CN_TCDP_ACK_TCDP_HANDLE_INVALID", "", meaning.InvalidHandle),
	meaning.Both(101452, "CN_TCDP_ACK_TCDP_NO_RESOURCE", "", linkFull),
	meaning.Both(101453, "CN_TCDP_ACK_TCDP_RESEND_EXCEED_MAX_NUM", "", meaning.Of(status.Remote, "a transfer was sent again too many times")),
	meaning.Both(101454, "CN_TCDP_ACK_TCDP_PROXY_ERROR", "", meaning.Of(status.Internal, "the proxy that carries transfers failed")),
	meaning.Both(101455, "CN_TCDP_ACK_TCDP_FATAL_ERROR", "", linkHardware),
	meaning.Both(101500, "CN_TCDP_ACK_OTHER", "", meaning.Bug),
	meaning.Both(101600, "CN_NCS_HW_ERROR", "", linkHardware),
	meaning.Both(101601, "CN_NCS_PORT_NOT_IN_RANGE", "", noPort),
	meaning.Both(101602, "CN_NCS_PORT_LINK_ERR", "", linkDown),
	meaning.Both(101603, "CN_NCS_QP_CREATE_PARAM_INVALID", "", meaning.InvalidValue),
	meaning.Both(101604, "CN_NCS_QP_CREATE_NO_RESOURCE", "", linkFull),
	meaning.Both(101605, "CN_NCS_QP_MODIFY_PAIRING", "", meaning.Busy("the queue pair is being connected")),
	meaning.Both(101606, "CN_NCS_QP_MODIFY_LQP_INVALID", "", invalidPair),
	meaning.Both(101607, "CN_NCS_QP_MODIFY_RQP_INVALID", "", meaning.Of(status.Remote, "the peer's queue pair is not valid")),
	meaning.Both(101608, "CN_NCS_QP_MODIFY_NO_RESOURCE", "", linkFull),
	meaning.Both(101609, "CN_NCS_QP_DESTROY_PARAM_INVALID", "", meaning.InvalidValue),
	meaning.Both(101610, "CN_NCS_QP_DESTROY_NOT_EXISTS", "", noPair),
	meaning.Both(101611, "CN_NCS_QP_DESTROY_BUSY", "", busyPair),
	meaning.Both(101612, "CN_NCS_QP_DESTROY_USER_INVALID", "", notOwner),
	meaning.Both(101613, "CN_NCS_TEMPLATE_CREATE_PARAM_INVALID", "", meaning.InvalidValue),
	meaning.Both(101614, "CN_NCS_TEMPLATE_CREATE_NO_RESOURCE", "", linkFull),
	meaning.Both(101615, "CN_NCS_TEMPLATE_CREATE_LOAD_ERR", "", meaning.Of(status.Internal, "the transfer template could not be loaded")),
	meaning.Both(101616, "CN_NCS_TEMPLATE_DESTROY_PARAM_INVALID", "", meaning.InvalidValue),
	meaning.Both(101617, "CN_NCS_TEMPLATE_DESTROY_NOT_EXISTS", "", noTemplate),
	meaning.Both(101618, "CN_NCS_TEMPLATE_DESTROY_BUSY", "", meaning.Busy("the transfer template is in use")),
	meaning.Both(101619, "CN_NCS_TEMPLATE_DESTROY_USER_INVALID", "", notOwner),
	meaning.Both(101620, "CN_NCS_PORT_OB_DISABLED", "", meaning.Of(status.Unavailable, "the link's port is off for sending")),
	meaning.Both(101621, "CN_NCS_PORT_IB_DISABLED", "", meaning.Of(status.Unavailable, "the link's port is off for receiving")),
	meaning.Both(101622, "CN_NCS_PORT_DISABLED", "", meaning.Of(status.Unavailable, "the link's port is off")),
	meaning.Both(101623, "CN_NCS_UNSUPPORT", "", meaning.NotSupported),
	meaning.Both(101624, "CN_NCS_GET_LQP_INVALID", "", invalidPair),
	meaning.Both(101625, "CN_NCS_INPLACEBUFF_IS_NOT_CONTINUOUS_ERROR", "", meaning.Of(status.InvalidArgument, "an in-place buffer is not contiguous")),
	meaning.Both(101626, "CN_NCS_QP_IS_INJECTING_ERROR", "", meaning.Of(status.InvalidUsage, "errors are being injected into the queue pair")),
	meaning.Both(101700, "CN_TCDP_HW_ERROR", "", linkHardware),
	meaning.Both(101701, "CN_TCDP_NO_RESOURCE", "", linkFull),
	meaning.Both(101702, "CN_TCDP_INVALID_PARAM", "", meaning.InvalidValue),
	meaning.Both(101703, "CN_TCDP_SLOT_NOT_EXIST", "", meaning.Of(status.InvalidUsage, "the transfer slot does not exist")),
	meaning.Both(101704, "CN_TCDP_USER_INVALID", "", notOwner),
	meaning.Both(101705, "CN_TCDP_QP_BUSY", "", busyPair),
	meaning.Both(101706, "CN_TCDP_UNSUPPORT", "", meaning.NotSupported),
	meaning.Both(101800, "CN_NCS_UPDATE_TOPOLOGY", "", meaning.Of(status.Internal, "the topology of the links could not be updated")),
	meaning.Both(101801, "CN_NCS_LAUNCH_KERNEL", "", meaning.Of(status.LaunchFailed, "the kernel of a transfer could not be launched")),
	meaning.Both(101802, "CN_NCS_GET_PORT_INFO", "", meaning.Of(status.Internal, "a link's port could not be queried")),
	meaning.Both(101803, "CN_NCS_GET_DEVICE_UUID", "", meaning.Of(status.Internal, "a device's UUID could not be read")),
	meaning.Both(101804, "CN_NCS_PORT_ID_INVALID", "", noPort),
	meaning.Both(101805, "CN_NCS_DESC_INVALID", "", meaning.Of(status.InvalidArgument, "the description of a transfer is not valid")),
	meaning.Both(101898, "CN_NCS_ERROR", "", meaning.Bug),
	meaning.Both(101899, "CN_NCS_INTERNAL_ERROR", "", meaning.Bug),
	meaning.Both(200000, "CN_ERROR_UNKNOWN", "", meaning.Bug),
	meaning.Both(632002, "", "cnrtErrorSetOnActiveProcess", meaning.ContextActive),
	meaning.Both(632006, "", "cnrtErrorDevice", meaning.Of(status.InvalidUsage, "the resource belongs to another device")),
	meaning.Both(632009, "", "cnrtErrorNoAttribute", meaning.Of(status.InvalidArgument, "there is no such attribute")),
	meaning.Both(632013, "", "cnrtErrorMemcpyDirectionInvalid", meaning.InvalidDirection),
	meaning.Both(632014, "", "cnrtErrorBusy", meaning.Busy("the device or the resource is busy")),
	meaning.Both(632015, "", "cnrtErrorCndrvFuncCall", meaning.Of(status.Internal, "a CNDrv call failed inside CNRT")),
	meaning.Both(632017, "", "cnrtErrorCndevFuncCall", meaning.Of(status.Internal, "a CNDev call failed inside CNRT")),
	meaning.Both(632019, "", "cnrtErrorNoCnrtContext", meaning.NoContext),
	meaning.Both(632020, "", "cnrtErrorCndrvFuncNotFound", meaning.Of(status.Unavailable, "CNDrv lacks a function that CNRT needs").
		Advise("Install both from one release of the toolkit.")),
	meaning.Both(632100, "", "cnrtErrorInvalidSymbol", meaning.InvalidSymbol),
	meaning.Both(999991, "", "cnrtErrorUnknown", meaning.Bug),
)

const compilerFiles = "Run where the working and temporary directories can be read and written."

var (
	noCode   = meaning.Of(status.InvalidUsage, "the handle holds no program")
	noOutput = meaning.Of(status.InvalidArgument, "there is nowhere to put the result")
)

var cnrtcStatus = meaning.Table("cnrtc",
	meaning.Row(0, "CNRTC_SUCCESS", meaning.Success),
	meaning.Row(1, "CNRTC_VERSION_NO_SPACE_ERROR", noOutput),
	meaning.Row(2, "CNRTC_CREATE_CODE_ALREADY_EXIST_ERROR", meaning.Of(status.InvalidUsage, "the handle holds a program already")),
	meaning.Row(3, "CNRTC_CREATE_CODE_SOURCE_NULL_ERROR", meaning.Of(status.InvalidArgument, "there is no source")),
	meaning.Row(4, "CNRTC_DESTROY_CODE_DOUBLE_FREE_ERROR", meaning.Of(status.InvalidUsage, "the program was destroyed already")),
	meaning.Row(5, "CNRTC_COMPILE_CODE_NO_CODE_ERROR", noCode),
	meaning.Row(6, "CNRTC_COMPILE_CODE_PARAM_ERROR", meaning.Of(status.CompileFailed, "the compiler refused an option").
		Advise("Check the source's flags, and that this release of the compiler supports the device's architecture.")),
	meaning.Row(7, "CNRTC_COMPILE_CODE_WRITE_PERMISSION_ERROR", meaning.Of(status.System, "the compiler may not write its files").Advise(compilerFiles)),
	meaning.Row(8, "CNRTC_COMPILE_CODE_READ_PERMISSION_ERROR", meaning.Of(status.System, "the compiler may not read its files").Advise(compilerFiles)),
	meaning.Row(9, "CNRTC_COMPILE_CODE_ENVIRONMENT_ERROR", meaning.Of(status.Unavailable, "the compiler is not set up").
		Advise("Install CNCC, and set NEUWARE_HOME to the toolkit's root.")),
	meaning.Row(10, "CNRTC_COMPILE_CODE_ERROR", meaning.DoesNotCompile),
	meaning.Row(11, "CNRTC_GET_BIN_NO_CODE_ERROR", noCode),
	meaning.Row(12, "CNRTC_GET_BIN_NO_SPACE_ERROR", noOutput),
	meaning.Row(13, "CNRTC_GET_BIN_SIZE_NO_CODE_ERROR", noCode),
	meaning.Row(14, "CNRTC_GET_BIN_SIZE_NO_SPACE_ERROR", noOutput),
	meaning.Row(15, "CNRTC_GET_LOG_NO_CODE_ERROR", noCode),
	meaning.Row(16, "CNRTC_GET_LOG_NO_SPACE_ERROR", noOutput),
	meaning.Row(17, "CNRTC_GET_LOG_SIZE_NO_CODE_ERROR", noCode),
	meaning.Row(18, "CNRTC_GET_LOG_SIZE_NO_SPACE_ERROR", noOutput),
	meaning.Row(19, "CNRTC_NO_CODE_ERROR", noCode),
	meaning.Row(20, "CNRTC_NO_OUTPUT_SPACE_ERROR", noOutput),
	meaning.Row(21, "CNRTC_NO_FATBIN_OPTION_ERROR", meaning.Of(status.InvalidUsage, "a fatbin was asked of a program compiled without --bang-fatbin-only")),
)

var cnclStatus = meaning.Table("cncl",
	meaning.Row(0, "CNCL_RET_SUCCESS", meaning.Success),
	meaning.Row(1, "CNCL_RET_ERR_INTERNAL", meaning.Bug),
	meaning.Row(2, "CNCL_RET_ERR_SYSTEM", meaning.SystemCall),
	meaning.Row(3, "CNCL_RET_ERR_MLU_RUNTIME", meaning.Of(status.Internal, "a CNRT call failed inside CNCL")),
	meaning.Row(4, "CNCL_RET_ERR_MLU_DEVICE", meaning.Of(status.Internal, "a CNDev call failed inside CNCL")),
	meaning.Row(5, "CNCL_RET_ERR_MLU_INNETWORK_COMPUTE", meaning.Of(status.Internal, "in-network computing failed")),
	meaning.Row(6, "CNCL_RET_ASYNC_IN_PROGRESS", meaning.Pending),
	meaning.Row(7, "CNCL_RET_ERR_ARGUMENTS", meaning.InvalidValue),
	meaning.Row(8, "CNCL_RET_ERR_MLU_ALLOCATE", meaning.OutOfDeviceMemory),
	meaning.Row(9, "CNCL_RET_IB_RECV_NOTREADY", meaning.Busy("the receiver has not yet posted its receive")),
	meaning.Row(17, "CNCL_RET_ERR_UNSUPPORTED", meaning.NotSupported),
	meaning.Row(18, "CNCL_RET_ERR_SYS_MALLOC", meaning.OutOfHostMemory),
	meaning.Row(19, "CNCL_RET_ERR_CNRT_DEVICE", meaning.Of(status.Unavailable, "CNCL could not get the device")),
	meaning.Row(20, "CNCL_RET_ERR_CNDEV_NODE", meaning.Of(status.Internal, "the device's place on the PCIe bus could not be read")),
	meaning.Row(21, "CNCL_RET_ERR_CNLINC_TASK", meaning.Of(status.Internal, "an in-network task could not be created")),
	meaning.Row(22, "CNCL_RET_ASYNC_ERROR", meaning.Of(status.Remote, "a queued collective failed, here or on another rank").
		Advise("Find the rank that failed first, and read its log.")),
	meaning.Row(24, "CNCL_RET_ERR_MLU_DEALLOCATE", meaning.Of(status.Internal, "CNCL could not free memory of its own")),
	meaning.Row(33, "CNCL_RET_ERR_NULL_POINTER", meaning.Of(status.InvalidArgument, "a pointer is null")),
	meaning.Row(34, "CNCL_RET_ERR_SYS_SOCKET", meaning.Of(status.System, "a socket failed").
		Advise("Check that the ranks can reach each other over the network.")),
	meaning.Row(35, "CNCL_RET_ERR_CNRT_MEMCOPY", meaning.Of(status.Internal, "a copy between devices failed inside CNCL")),
	meaning.Row(36, "CNCL_RET_ERR_CNDEV_RELATIONSHIP", meaning.Of(status.Internal, "the PCIe path between two devices could not be read")),
	meaning.Row(37, "CNCL_RET_ERR_CNLINC_WR", meaning.Of(status.Internal, "an in-network request could not be created")),
	meaning.Row(38, "CNCL_RET_ASYNC_UNKNOWN_ERROR", meaning.Of(status.Internal, "a queued collective failed, and CNCL does not know why")),
	meaning.Row(49, "CNCL_RET_ERR_BUILD_RING", meaning.Of(status.Internal, "the ranks could not be joined in a ring")),
	meaning.Row(50, "CNCL_RET_ERR_SYS_IBV", meaning.Of(status.System, "an InfiniBand call failed").
		Advise("Check the ports with ibstat, and the limit on locked memory.")),
	meaning.Row(51, "CNCL_RET_ERR_CNRT_MALLOC", meaning.OutOfDeviceMemory),
	meaning.Row(53, "CNCL_RET_ERR_CNLINC_KERNEL", meaning.Of(status.LaunchFailed, "an in-network kernel could not be launched")),
	meaning.Row(65, "CNCL_RET_ERR_BUILD_TREE", meaning.Of(status.Internal, "the ranks could not be joined in a tree")),
	meaning.Row(81, "CNCL_RET_ERR_INIT", meaning.Of(status.Internal, "the communicator could not be initialised")),
	meaning.Row(97, "CNCL_RET_ERR_NOT_INIT", meaning.NotInitialized),
	meaning.Row(113, "CNCL_RET_ERR_REINIT", meaning.Of(status.InvalidUsage, "the communicator is initialised already")),
	meaning.Row(129, "CNCL_RET_ERR_NO_ALGO", meaning.Of(status.Unsupported, "CNCL has no way to connect these ranks")),
	meaning.Row(145, "CNCL_RET_ERR_INVALID_VERSION", meaning.Of(status.Internal, "CNCL's version could not be read")),
)

var (
	cnnlStatus  = operatorStatus("cnnl", "CNNL_STATUS_")
	mluopStatus = operatorStatus("mluop", "MLUOP_STATUS_")
)

// operatorStatus returns the table of an operator library. The two differ only in prefix.
func operatorStatus(family, prefix string) *status.Table {
	return meaning.Table(family,
		meaning.Row(0, prefix+"SUCCESS", meaning.Success),
		meaning.Row(1, prefix+"NOT_INITIALIZED", meaning.NotInitialized),
		meaning.Row(2, prefix+"ALLOC_FAILED", meaning.OutOfDeviceMemory),
		meaning.Row(3, prefix+"BAD_PARAM", meaning.InvalidValue),
		meaning.Row(4, prefix+"INTERNAL_ERROR", meaning.Bug),
		meaning.Row(5, prefix+"ARCH_MISMATCH", meaning.Of(status.Unsupported, "the library was not built for this device")),
		meaning.Row(6, prefix+"EXECUTION_FAILED", meaning.Of(status.LaunchFailed, "the operator could not be run on the device")),
		meaning.Row(7, prefix+"NOT_SUPPORTED", meaning.NotSupported),
		meaning.Row(8, prefix+"NUMERICAL_OVERFLOW", meaning.Of(status.InvalidArgument, "a value is too large for its type")),
	)
}
