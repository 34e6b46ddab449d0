// Command accel-driver-hip is the plugin for AMD's GPUs, for programs that do not link it.
package main

import (
	"github.com/accelkit/accelkit/drivers/hip"
	"github.com/accelkit/accelkit/registry"
)

func main() { registry.Serve("hip", hip.Driver()) }
