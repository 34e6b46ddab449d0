// Command accel-driver-opencl is the plugin for OpenCL devices, for programs that do not link it.
package main

import (
	"github.com/accelkit/accelkit/drivers/opencl"
	"github.com/accelkit/accelkit/registry"
)

func main() { registry.Serve("opencl", opencl.Driver()) }
