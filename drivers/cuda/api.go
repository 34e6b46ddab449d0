package cuda

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/engine"
	"github.com/accelkit/accelkit/internal/native"
)

// oldest is the first release with every required symbol.
const oldest version = 11040

// From cuda.h.
const (
	errorInvalidValue = 1
	errorNotFound     = 500
	errorNotReady     = 600

	streamNonBlocking  = 1
	eventBlockingSync  = 1
	eventDisableTiming = 2
	hostPortable       = 1 // these two are the same for allocating and for registering
	hostDeviceMap      = 2

	attributeThreadsPerBlock = 1
	attributeBlockX          = 2 // then Y and Z
	attributeGridX           = 5 // then Y and Z
	attributeWarpSize        = 10
	attributeCanMapHost      = 19
	attributeMajor           = 75
	attributeMinor           = 76
	attributeSharedOptIn     = 97

	functionMaxThreads       = 0
	functionSharedBytes      = 1
	functionMaxDynamicShared = 8

	jitErrorLog     = 5
	jitErrorLogSize = 6
)

// version is a release of CUDA as cuDriverGetVersion gives it.
type version int32

func (v version) major() int     { return int(v / 1000) }
func (v version) String() string { return fmt.Sprintf("%d.%d", v.major(), v%1000/10) }

// api is libcuda, loaded. It implements engine.Runtime.
type api struct {
	engine.Calls
	lib *native.Library
	// version is 0 if the library would not tell, as the stub does not.
	version version

	getVersion, loadModule, getFunction, launch native.Func
	getAttribute, setAttribute                  native.Func
	// These four came with 12.4 or just before.
	paramInfo, functionCount, functions, functionName native.Func
}

// A name without its _v2 is another function, often one of 32-bit sizes.
func (a *api) symbols() []native.Symbol {
	return []native.Symbol{
		native.Required(&a.Init, "cuInit"),
		native.Required(&a.getVersion, "cuDriverGetVersion"),
		native.Required(&a.DeviceCount, "cuDeviceGetCount"),
		native.Required(&a.DeviceGet, "cuDeviceGet"),
		native.Required(&a.DeviceName, "cuDeviceGetName"),
		native.Required(&a.DeviceUUID, "cuDeviceGetUuid_v2"),
		native.Required(&a.DevicePCI, "cuDeviceGetPCIBusId"),
		native.Required(&a.DeviceMemory, "cuDeviceTotalMem_v2"),
		native.Required(&a.Attribute, "cuDeviceGetAttribute"),

		native.Required(&a.RetainContext, "cuDevicePrimaryCtxRetain"),
		native.Required(&a.ReleaseContext, "cuDevicePrimaryCtxRelease_v2"),
		native.Required(&a.SetCurrent, "cuCtxSetCurrent"),
		native.Required(&a.Synchronize, "cuCtxSynchronize"),

		native.Required(&a.MemoryInfo, "cuMemGetInfo_v2"),
		native.Required(&a.Alloc, "cuMemAlloc_v2"),
		native.Required(&a.Free, "cuMemFree_v2"),
		native.Required(&a.HostAlloc, "cuMemHostAlloc"),
		native.Required(&a.HostFree, "cuMemFreeHost"),
		native.Required(&a.HostRegister, "cuMemHostRegister_v2"),
		native.Required(&a.HostUnregister, "cuMemHostUnregister"),
		native.Required(&a.HostAddress, "cuMemHostGetDevicePointer_v2"),
		native.Required(&a.CopyToDevice, "cuMemcpyHtoDAsync_v2"),
		native.Required(&a.CopyToHost, "cuMemcpyDtoHAsync_v2"),
		native.Required(&a.CopyOnDevice, "cuMemcpyDtoDAsync_v2"),
		native.Required(&a.Set8, "cuMemsetD8Async"),
		native.Required(&a.Set16, "cuMemsetD16Async"),
		native.Required(&a.Set32, "cuMemsetD32Async"),

		native.Required(&a.PriorityRange, "cuCtxGetStreamPriorityRange"),
		native.Required(&a.StreamCreate, "cuStreamCreateWithPriority"),
		native.Required(&a.StreamDestroy, "cuStreamDestroy_v2"),
		native.Required(&a.StreamWaitEvent, "cuStreamWaitEvent"),
		native.Required(&a.EventCreate, "cuEventCreate"),
		native.Required(&a.EventDestroy, "cuEventDestroy_v2"),
		native.Required(&a.EventRecord, "cuEventRecord"),
		native.Required(&a.EventQuery, "cuEventQuery"),
		native.Required(&a.EventSynchronize, "cuEventSynchronize"),
		native.Required(&a.EventElapsed, "cuEventElapsedTime_v2", "cuEventElapsedTime"),

		native.Required(&a.loadModule, "cuModuleLoadDataEx"),
		native.Required(&a.ModuleUnload, "cuModuleUnload"),
		native.Required(&a.getFunction, "cuModuleGetFunction"),
		native.Required(&a.getAttribute, "cuFuncGetAttribute"),
		native.Required(&a.setAttribute, "cuFuncSetAttribute"),
		native.Required(&a.launch, "cuLaunchKernel"),
		native.Optional(&a.paramInfo, "cuFuncGetParamInfo"),
		native.Optional(&a.functionCount, "cuModuleGetFunctionCount"),
		native.Optional(&a.functions, "cuModuleEnumerateFunctions"),
		native.Optional(&a.functionName, "cuFuncGetName"),
	}
}

func loadRuntime(o driver.Options) (*api, error) {
	lib, err := native.Open(driverSearch(o))
	if err != nil {
		return nil, err
	}
	a := &api{lib: lib, Calls: engine.Calls{
		Statuses: cudaStatus,
		Pending:  errorNotReady,
		Flags: engine.Flags{
			Stream:       streamNonBlocking,
			Event:        eventBlockingSync | eventDisableTiming,
			TimedEvent:   eventBlockingSync,
			HostAlloc:    hostPortable | hostDeviceMap,
			HostRegister: hostPortable | hostDeviceMap,
		},
	}}
	err = lib.Bind(a.symbols()...)
	// The version says more than the symbols that an old release lacks.
	if a.getVersion.Call(uintptr(unsafe.Pointer(&a.version))) == 0 && a.version != 0 && a.version < oldest {
		return nil, engine.TooOld(lib, "for CUDA "+a.version.String(), oldest)
	}
	if err != nil {
		return nil, err
	}
	return a, nil
}

func (a *api) About() engine.About {
	if a.version == 0 {
		return engine.About{Library: a.lib}
	}
	return engine.About{Library: a.lib, Version: a.version.String()}
}

// UUID is as nvidia-smi prints it and CUDA_VISIBLE_DEVICES takes it.
func (a *api) UUID(raw [16]byte) string { return "GPU-" + engine.HexUUID(raw) }

func (a *api) Inspect(device uintptr, info *driver.Info) error {
	var major, minor, canMapHost int
	l := &info.Limits
	err := a.Attributes(device, map[uintptr]*int{
		attributeMajor: &major, attributeMinor: &minor, attributeCanMapHost: &canMapHost,
		attributeThreadsPerBlock: &l.GroupThreads, attributeWarpSize: &l.WarpSize, attributeSharedOptIn: &l.SharedBytes,
		attributeBlockX: &l.GroupSize.X, attributeBlockX + 1: &l.GroupSize.Y, attributeBlockX + 2: &l.GroupSize.Z,
		attributeGridX: &l.Groups.X, attributeGridX + 1: &l.Groups.Y, attributeGridX + 2: &l.Groups.Z,
	})
	info.Arch = fmt.Sprintf("sm_%d%d", major, minor)
	if canMapHost != 0 {
		info.Features = append(info.Features, driver.FeatureHostAccess)
	}
	return err
}

func (a *api) LoadModule(image engine.Image) (module uintptr, err error) {
	// PTX is compiled here, and the log has its mistakes.
	load := &struct {
		log     [8 << 10]byte
		options [2]int32
		values  [2]uintptr
	}{options: [2]int32{jitErrorLog, jitErrorLogSize}}
	load.values = [2]uintptr{uintptr(unsafe.Pointer(&load.log)), uintptr(len(load.log))} // Call keeps load on the heap
	number := a.loadModule.Call(uintptr(unsafe.Pointer(&module)), uintptr(unsafe.Pointer(&image.Data[0])),
		uintptr(len(load.options)), uintptr(unsafe.Pointer(&load.options)), uintptr(unsafe.Pointer(&load.values)))
	if log := strings.TrimSpace(native.Text(load.log[:])); number != 0 && log != "" {
		return 0, a.Statuses.Errorf(number, "%s", log)
	}
	return module, engine.Check(a.Statuses, a.loadModule, number)
}

func (a *api) Function(device, module uintptr, name string) (function uintptr, k driver.Kernel, err error) {
	// Where modules load lazily, this is what loads the kernel, so its first launch does not.
	number := a.getFunction.Call(uintptr(unsafe.Pointer(&function)), module, uintptr(unsafe.Pointer(native.CString(name))))
	if number == errorNotFound {
		return 0, k, a.Statuses.Errorf(number, `%sa kernel keeps its name only if it is extern "C"`, a.listKernels(module))
	}
	if err := engine.Check(a.Statuses, a.getFunction, number); err != nil {
		return 0, k, err
	}

	var threads, shared int32
	var most int
	if err := a.Try(a.getAttribute, uintptr(unsafe.Pointer(&threads)), functionMaxThreads, function); err != nil {
		return 0, k, err
	}
	if err := a.Try(a.getAttribute, uintptr(unsafe.Pointer(&shared)), functionSharedBytes, function); err != nil {
		return 0, k, err
	}
	if err := a.Attributes(device, map[uintptr]*int{attributeSharedOptIn: &most}); err != nil {
		return 0, k, err
	}
	// Unless asked, a kernel gets 48 KiB of shared memory whatever the device has.
	if err := a.Try(a.setAttribute, function, functionMaxDynamicShared, uintptr(most-int(shared))); err != nil {
		return 0, k, err
	}
	k.GroupThreads, k.SharedBytes, k.Unchecked = int(threads), int(shared), !a.paramInfo.Found()
	if !k.Unchecked {
		k.Params, err = a.params(function)
	}
	return function, k, err
}

func (a *api) params(function uintptr) (params []driver.Param, err error) {
	for i := uintptr(0); ; i++ {
		var offset, size uintptr
		number := a.paramInfo.Call(function, i, uintptr(unsafe.Pointer(&offset)), uintptr(unsafe.Pointer(&size)))
		if number == errorInvalidValue { // past the last
			return params, nil
		}
		if err := engine.Check(a.Statuses, a.paramInfo, number); err != nil {
			return nil, err
		}
		params = append(params, driver.Param{Kind: driver.NativeParam, Size: int(size)})
	}
}

// listKernels returns the start of a sentence that names a module's kernels, or "" if the library cannot tell.
func (a *api) listKernels(module uintptr) string {
	const shown = 20
	var count uint32
	if a.functionCount.Call(uintptr(unsafe.Pointer(&count)), module) != 0 || count == 0 {
		return ""
	}
	functions := make([]uintptr, count)
	if a.functions.Call(uintptr(unsafe.Pointer(&functions[0])), uintptr(count), module) != 0 {
		return ""
	}
	var names []string
	for _, function := range functions {
		var name uintptr
		if a.functionName.Call(uintptr(unsafe.Pointer(&name)), function) == 0 {
			names = append(names, native.GoString(name))
		}
	}
	slices.Sort(names)
	if len(names) > shown {
		names = append(names[:shown], fmt.Sprintf("%d more", len(names)-shown))
	}
	return "the module has " + strings.Join(names, ", ") + "; "
}

func (a *api) Launch(l *engine.Launch) error { return l.Grid(&a.Calls, a.launch) }
