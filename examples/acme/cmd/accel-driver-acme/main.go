// Command accel-driver-acme is the acme driver as a plugin, which any program finds by name.
package main

import (
	"example.com/acme"

	"github.com/accelkit/accelkit/registry"
)

func main() { registry.Serve("acme", acme.Driver{}) }
