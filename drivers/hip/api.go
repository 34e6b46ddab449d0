package hip

import (
	"fmt"
	"math"
	"strings"
	"unsafe"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/engine"
	"github.com/accelkit/accelkit/internal/native"
)

// oldest is the first release whose numbers for attributes are known to be today's.
const oldest version = 50200000

// From hip_runtime_api.h. The numbers are not CUDA's.
const (
	errorNotFound = 500
	errorNotReady = 600

	streamNonBlocking  = 1
	eventBlockingSync  = 1
	eventDisableTiming = 2
	hostPortable       = 1 // these two are the same for allocating and for registering
	hostMapped         = 2
	hostCoherent       = 0x40000000

	attributeCanMapHost      = 3
	attributeBlockX          = 26 // then Y and Z
	attributeGridX           = 29 // then Y and Z
	attributeThreadsPerBlock = 56
	attributeSharedPerBlock  = 74
	attributeWarpSize        = 87

	functionMaxThreads  = 0
	functionSharedBytes = 1
)

// layout is where hipDeviceProp_t has what no attribute gives.
type layout struct{ size, archName int }

// layouts are by the symbol that fills the struct. A version number does not tell them apart.
var layouts = map[string]layout{
	"hipGetDevicePropertiesR0600": {size: 1472, archName: 1160},
	"hipGetDeviceProperties":      {size: 792, archName: 396},
}

// version is a release as hipRuntimeGetVersion gives it.
type version int32

func (v version) String() string { return fmt.Sprintf("%d.%d", v/10_000_000, v/100_000%100) }

// api is the HIP runtime, loaded. It implements engine.Runtime.
type api struct {
	engine.Calls
	lib     *native.Library
	version version

	getVersion, properties, loadModule, getFunction, getAttribute, launch native.Func
}

// Not hipInit: any call starts the runtime, and with no device HIP 5's gives a misleading status.
func (a *api) symbols() []native.Symbol {
	return []native.Symbol{
		native.Required(&a.getVersion, "hipRuntimeGetVersion"),
		native.Required(&a.DeviceCount, "hipGetDeviceCount"),
		native.Required(&a.DeviceGet, "hipDeviceGet"),
		native.Required(&a.DeviceName, "hipDeviceGetName"),
		native.Required(&a.DeviceUUID, "hipDeviceGetUuid"),
		native.Required(&a.DevicePCI, "hipDeviceGetPCIBusId"),
		native.Required(&a.DeviceMemory, "hipDeviceTotalMem"),
		native.Required(&a.Attribute, "hipDeviceGetAttribute"),
		native.Required(&a.properties, "hipGetDevicePropertiesR0600", "hipGetDeviceProperties"),
		native.Required(&a.SetCurrent, "hipSetDevice"),
		native.Required(&a.Synchronize, "hipDeviceSynchronize"),

		native.Required(&a.MemoryInfo, "hipMemGetInfo"),
		native.Required(&a.Alloc, "hipMalloc"),
		native.Required(&a.Free, "hipFree"),
		native.Required(&a.HostAlloc, "hipHostMalloc"),
		native.Required(&a.HostFree, "hipHostFree"),
		native.Required(&a.HostRegister, "hipHostRegister"),
		native.Required(&a.HostUnregister, "hipHostUnregister"),
		native.Required(&a.HostAddress, "hipHostGetDevicePointer"),
		native.Required(&a.CopyToDevice, "hipMemcpyHtoDAsync"),
		native.Required(&a.CopyToHost, "hipMemcpyDtoHAsync"),
		native.Required(&a.CopyOnDevice, "hipMemcpyDtoDAsync"),
		native.Required(&a.Set8, "hipMemsetD8Async"),
		native.Required(&a.Set16, "hipMemsetD16Async"),
		native.Required(&a.Set32, "hipMemsetD32Async"),

		native.Required(&a.PriorityRange, "hipDeviceGetStreamPriorityRange"),
		native.Required(&a.StreamCreate, "hipStreamCreateWithPriority"),
		native.Required(&a.StreamDestroy, "hipStreamDestroy"),
		native.Required(&a.StreamWaitEvent, "hipStreamWaitEvent"),
		native.Required(&a.EventCreate, "hipEventCreateWithFlags"),
		native.Required(&a.EventDestroy, "hipEventDestroy"),
		native.Required(&a.EventRecord, "hipEventRecord"),
		native.Required(&a.EventQuery, "hipEventQuery"),
		native.Required(&a.EventSynchronize, "hipEventSynchronize"),
		native.Required(&a.EventElapsed, "hipEventElapsedTime"),

		native.Required(&a.loadModule, "hipModuleLoadData"),
		native.Required(&a.ModuleUnload, "hipModuleUnload"),
		native.Required(&a.getFunction, "hipModuleGetFunction"),
		native.Required(&a.getAttribute, "hipFuncGetAttribute"),
		native.Required(&a.launch, "hipModuleLaunchKernel"),
	}
}

func loadRuntime(o driver.Options) (*api, error) {
	lib, err := native.Open(driverSearch(o))
	if err != nil {
		return nil, err
	}
	a := &api{lib: lib, Calls: engine.Calls{
		Statuses: hipStatus,
		Pending:  errorNotReady,
		Flags: engine.Flags{
			Stream:       streamNonBlocking,
			Event:        eventBlockingSync | eventDisableTiming,
			TimedEvent:   eventBlockingSync,
			HostAlloc:    hostPortable | hostMapped | hostCoherent,
			HostRegister: hostPortable | hostMapped,
		},
	}}
	err = lib.Bind(a.symbols()...)
	// The version says more than the symbols that an old release lacks.
	if a.getVersion.Call(uintptr(unsafe.Pointer(&a.version))) == 0 && a.version < oldest {
		return nil, engine.TooOld(lib, a.version, oldest)
	}
	if err != nil {
		return nil, err
	}
	return a, nil
}

func (a *api) About() engine.About { return engine.About{Library: a.lib, Version: a.version.String()} }

// UUID is as rocminfo prints it and ROCR_VISIBLE_DEVICES takes it. HIP gives its hexadecimal digits as text.
func (a *api) UUID(raw [16]byte) string {
	if digits := string(raw[:]); strings.Trim(digits, "0123456789abcdefABCDEF") == "" {
		return "GPU-" + digits
	}
	return "GPU-" + engine.HexUUID(raw)
}

func (a *api) Inspect(device uintptr, info *driver.Info) error {
	layout := layouts[a.properties.Name()]
	properties := make([]byte, 4*layout.size) // room for a release that has added to it
	if err := a.Try(a.properties, uintptr(unsafe.Pointer(&properties[0])), device); err != nil {
		return err
	}
	info.Arch = native.Text(properties[layout.archName:])

	var canMapHost int
	l := &info.Limits
	l.AxisThreads = math.MaxUint32
	err := a.Attributes(device, map[uintptr]*int{
		attributeCanMapHost:      &canMapHost,
		attributeThreadsPerBlock: &l.GroupThreads, attributeWarpSize: &l.WarpSize, attributeSharedPerBlock: &l.SharedBytes,
		attributeBlockX: &l.GroupSize.X, attributeBlockX + 1: &l.GroupSize.Y, attributeBlockX + 2: &l.GroupSize.Z,
		attributeGridX: &l.Groups.X, attributeGridX + 1: &l.Groups.Y, attributeGridX + 2: &l.Groups.Z,
	})
	if canMapHost != 0 {
		info.Features = append(info.Features, driver.FeatureHostAccess)
	}
	return err
}

func (a *api) LoadModule(image engine.Image) (module uintptr, err error) {
	err = a.Try(a.loadModule, uintptr(unsafe.Pointer(&module)), uintptr(unsafe.Pointer(&image.Data[0])))
	return module, err
}

func (a *api) Function(_, module uintptr, name string) (function uintptr, k driver.Kernel, err error) {
	number := a.getFunction.Call(uintptr(unsafe.Pointer(&function)), module, uintptr(unsafe.Pointer(native.CString(name))))
	if number == errorNotFound {
		return 0, k, a.Statuses.Errorf(number, `a kernel keeps its name only if it is extern "C"`)
	}
	if err := engine.Check(a.Statuses, a.getFunction, number); err != nil {
		return 0, k, err
	}
	var threads, shared int32
	if err := a.Try(a.getAttribute, uintptr(unsafe.Pointer(&threads)), functionMaxThreads, function); err != nil {
		return 0, k, err
	}
	err = a.Try(a.getAttribute, uintptr(unsafe.Pointer(&shared)), functionSharedBytes, function)
	// No release tells a kernel's parameters.
	return function, driver.Kernel{Unchecked: true, GroupThreads: int(threads), SharedBytes: int(shared)}, err
}

func (a *api) Launch(l *engine.Launch) error { return l.Grid(&a.Calls, a.launch) }
