package cuda

import (
	"unsafe"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/backend/nvshmem"
	"github.com/accelkit/accelkit/internal/native"
)

// symmetric is NVSHMEM, with the runtime that knows the links between devices. It implements engine.Symmetric.
type symmetric struct {
	*nvshmem.Library
	runtime *api
}

func loadSymmetric(o driver.Options) (symmetric, error) {
	runtime, _ := loadRuntime(o) // the engine reports a failure
	library, err := nvshmem.Load(symmetricSearch(o), nvshmemStatus)
	return symmetric{library, runtime}, err
}

// LacksAtomics is false for a device that is hidden from this process, which NVSHMEM maps only over NVLink.
func (s symmetric) LacksAtomics(pci, peerPCI string) bool {
	var devices [2]int32
	for i, address := range []string{pci, peerPCI} {
		if s.runtime.deviceByPCI.Call(uintptr(unsafe.Pointer(&devices[i])), uintptr(unsafe.Pointer(native.CString(address)))) != 0 {
			return false
		}
	}
	var supported int32
	return devices[0] != devices[1] && s.runtime.linkAttribute.Call(uintptr(unsafe.Pointer(&supported)),
		linkNativeAtomics, uintptr(devices[0]), uintptr(devices[1])) == 0 && supported == 0
}
