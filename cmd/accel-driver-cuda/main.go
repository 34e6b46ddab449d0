// Command accel-driver-cuda is the plugin for NVIDIA's GPUs, for programs that do not link it.
package main

import (
	"github.com/accelkit/accelkit/drivers/cuda"
	"github.com/accelkit/accelkit/registry"
)

func main() { registry.Serve("cuda", cuda.Driver()) }
