// Command accel-driver-mlu is the plugin for Cambricon's MLUs, for programs that do not link it.
package main

import (
	"github.com/accelkit/accelkit/drivers/mlu"
	"github.com/accelkit/accelkit/registry"
)

func main() { registry.Serve("mlu", mlu.Driver()) }
