// Package registry finds drivers by name and opens their devices.
//
// An address is
//
//	driver[:index or uuid][,key=value]...
//
// such as "cuda:1" or "sim:3,devices=8,memory=64M". The driver "auto" is the
// first that has a real device; the simulator is used only when named.
//
// A driver is an executable called accel-driver-<name> in ACCEL_DRIVER_PATH; or
// else one linked into the program by a blank import; or else such an executable
// beside the program or in PATH. The working directory is never searched.
//
// Either way it runs in a process of its own, unless the address says
// inprocess=1. For a linked driver that process is the program started again,
// so other packages' init functions may run a second time there; main does not.
// The separate executables avoid that.
package registry

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/adapter"
	"github.com/accelkit/accelkit/internal/address"
	"github.com/accelkit/accelkit/internal/plugin"
)

type linkedDriver struct {
	driver driver.Driver
	// restartable means that starting the program again reaches its Register.
	restartable bool
}

var (
	mu     sync.Mutex
	linked = map[string]linkedDriver{}
)

// Register makes a driver available under a name of lower-case letters, digits,
// '-' and '_'. Call it from the only init function of the driver's package: in a
// plugin for this driver, it serves and never returns. Called after
// initialisation, it gives a driver that always runs in process.
//
// As database/sql does, it panics if the name is bad or taken, or d is nil.
func Register(name string, d driver.Driver) {
	if !address.ValidName(name) || name == auto || d == nil {
		panic(fmt.Sprintf("registry: cannot register a driver that is nil or named %q", name))
	}
	if plugin.RequestedDriver() == name {
		plugin.Serve(name, d)
	}
	mu.Lock()
	defer mu.Unlock()
	if _, taken := linked[name]; taken {
		panic(fmt.Sprintf("registry: the driver %q is registered twice", name))
	}
	linked[name] = linkedDriver{driver: d, restartable: initialising()}
}

// initialising reports whether the runtime's package initialisation is among the callers.
func initialising() bool {
	pcs := make([]uintptr, 256)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(1, pcs)])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); strings.HasPrefix(frame.Function, "runtime.doInit") {
			return true
		}
	}
	return false
}

// Serve is the main function of accel-driver-<name>. It never returns.
func Serve(name string, d driver.Driver) { plugin.Serve(name, d) }

// Drivers returns the names of the drivers that can be found, sorted.
func Drivers() []string {
	mu.Lock()
	names := slices.Collect(maps.Keys(linked))
	mu.Unlock()
	for _, dir := range slices.Concat(driverPath(), fallbackPath()) {
		names = append(names, driversIn(dir)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Lookup returns the driver that an address names, and opens no device.
func Lookup(address string, opts ...accel.Option) (*accel.Driver, error) {
	d, _, err := lookup(context.Background(), address, opts)
	return d, err
}

func lookup(ctx context.Context, text string, opts []accel.Option) (*accel.Driver, address.Address, error) {
	a, err := address.Parse(text)
	if err != nil {
		return nil, a, err
	}
	if a.Driver == auto {
		return choose(ctx, text, opts)
	}
	found, err := find(ctx, a)
	if err != nil {
		return nil, a, err
	}
	d, err := accel.NewDriver(text, found, opts...)
	return d, a, err
}

func find(ctx context.Context, a address.Address) (driver.Driver, error) {
	mu.Lock()
	own, isLinked := linked[a.Driver]
	mu.Unlock()
	command := plugin.Command{Name: a.Driver, Path: executable(a.Driver, driverPath()), StallTimeout: a.Stall}

	if isLinked && (command.Path == "" || a.InProcess) {
		// Any other driver's keys are checked by its plugin, at the first call.
		description, err := adapter.Wrap(own.driver).Describe(ctx)
		if err == nil {
			err = address.CheckKeys(a.Values, description.Keys)
		}
		if err != nil {
			return nil, err
		}
		if a.InProcess || !own.restartable {
			return own.driver, nil
		}
		if command.Path, err = self(); err != nil {
			return nil, status.Errorf(status.System, "cannot find the program, to start it as a plugin: %w", err)
		}
	}
	if command.Path == "" {
		command.Path = executable(a.Driver, fallbackPath())
	}
	switch {
	case command.Path == "":
		return nil, status.Errorf(status.Unavailable, "there is no driver %q: import its package%s, or put %s in ACCEL_DRIVER_PATH or PATH; "+
			"the drivers are %v", a.Driver, importHint(a.Driver), executablePrefix+a.Driver, Drivers())
	case a.InProcess:
		return nil, status.Errorf(status.Unavailable, "inprocess=1 needs the %s driver's package imported; there is only %s", a.Driver, command.Path)
	}
	return plugin.NewDriver(command), nil
}

// importHint returns the import that links one of this module's drivers, or "" for any other.
func importHint(name string) string {
	if !slices.Contains([]string{"sim", "cuda", "hip", "mlu", "opencl"}, name) {
		return ""
	}
	return ` (import _ "github.com/accelkit/accelkit/drivers/` + name + `")`
}
