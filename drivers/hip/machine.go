package hip

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/backend/engine"
	"github.com/accelkit/accelkit/internal/diagnose/machine"
)

var amd = machine.Vendor{
	// Instinct cards are of the class of processing accelerators, and others of displays.
	Name: "AMD", PCI: "0x1002", Classes: []string{"0x03", "0x12"},
	Module: "amdgpu",
	Nodes:  []string{"/dev/kfd", "/dev/dri/renderD*"},
	Variables: []machine.Variable{
		{Name: "ROCR_VISIBLE_DEVICES", EmptyHides: true, WordsHide: true},
		{Name: "HIP_VISIBLE_DEVICES", EmptyHides: true, WordsHide: true, Unquoted: true, Within: "ROCR_VISIBLE_DEVICES"},
		{Name: "CUDA_VISIBLE_DEVICES", EmptyHides: true, WordsHide: true, Unquoted: true, Within: "ROCR_VISIBLE_DEVICES", YieldsTo: "HIP_VISIBLE_DEVICES"},
	},
	InstallAdvice:   "Install amdgpu, from the kernel or from ROCm, and run modprobe amdgpu.",
	NodesAdvice:     "The nodes appear once amdgpu has taken a GPU. If they do not, read the kernel's log (dmesg).",
	AccessAdvice:    "Join the groups render and video, and log in again.",
	ContainerAdvice: "Start the container with --device /dev/kfd --device /dev/dri (Apptainer: --rocm). In Kubernetes, request amd.com/gpu.",
}

// mismatches compares hipRTC with the runtime. hipRTC's version number never changes, so its file's name is used.
func mismatches(in engine.Installed) []driver.Check {
	if in.Compiler.File == nil {
		return nil
	}
	_, release, _ := strings.Cut(filepath.Base(in.Compiler.File.Path), ".so.")
	first, _, _ := strings.Cut(release, ".")
	if major, _ := strconv.Atoi(first); major <= in.Runtime.Version.Major() {
		return nil
	}
	return []driver.Check{{
		Name:   "versions",
		Detail: fmt.Sprintf("%s is of a later ROCm than the runtime, HIP %s, which may not load what it compiles", in.Compiler.File.Path, in.Runtime.Version),
		Advice: "Use both from one installation: set ROCM_PATH, and take the other out of the library path.",
	}}
}
