// Command accel-driver-sim is the simulator's plugin, for programs that do not link it.
package main

import (
	"github.com/accelkit/accelkit/drivers/sim"
	"github.com/accelkit/accelkit/registry"
)

func main() { registry.Serve("sim", sim.Driver()) }
