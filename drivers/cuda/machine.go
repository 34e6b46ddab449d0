package cuda

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/backend/engine"
	"github.com/accelkit/accelkit/internal/diagnose/machine"
)

const containerAdvice = "Start the container with --gpus all (Apptainer: --nv). In Kubernetes, request nvidia.com/gpu."

var nvidia = machine.Vendor{
	Name: "NVIDIA", PCI: "0x10de", Classes: []string{"0x03"},
	Module: "nvidia",
	Nodes:  []string{"/dev/nvidiactl", "/dev/nvidia[0-9]*", "/dev/nvidia-uvm"},
	Variables: []machine.Variable{
		{Name: "CUDA_VISIBLE_DEVICES", EmptyHides: true},
		// The container's runtime reads this one, before the process starts.
		{Name: "NVIDIA_VISIBLE_DEVICES", EmptyHides: true, Advice: containerAdvice},
	},
	InstallAdvice:   "Install NVIDIA's GPU driver, and run modprobe nvidia. With Secure Boot the module must be signed.",
	NodesAdvice:     "With the kernel module loaded, run nvidia-modprobe -u -c 0 as root, which makes the nodes.",
	AccessAdvice:    "Join the group that owns the node, often video, and log in again.",
	ContainerAdvice: containerAdvice,
}

// mismatches compares libcuda with the kernel module, and with NVRTC.
func mismatches(in engine.Installed) (checks []driver.Check) {
	// The file behind libcuda.so.1 is named for its release. One for forward compatibility is meant to differ.
	file, _ := filepath.EvalSymlinks(in.Runtime.File.Path)
	release, named := strings.CutPrefix(filepath.Base(file), "libcuda.so.")
	known := named && strings.Contains(release, ".") && in.KernelModule != ""
	if known && release != in.KernelModule && !strings.Contains(file, "/compat/") {
		checks = append(checks, driver.Check{
			Name:   "versions",
			Detail: fmt.Sprintf("libcuda is of release %s, and the kernel module of %s", release, in.KernelModule),
			Advice: "After an upgrade, reboot. In a container, remove the image's own libcuda, so that the host's is used.",
		})
	}
	if supported := in.Runtime.Version.Major(); supported != 0 && in.Compiler.Version.Major() > supported {
		checks = append(checks, driver.Check{
			Name:   "versions",
			Detail: fmt.Sprintf("the driver is for CUDA %s, and cannot load what NVRTC %s compiles", in.Runtime.Version, in.Compiler.Version),
			Advice: fmt.Sprintf("Install the NVRTC of CUDA %d, or update the driver.", supported),
		})
	}
	return checks
}
