package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// Fault is a kind of failure that the simulator can be scripted to have, for
// testing a program's recovery. It strikes at a launch, or for [OOM] at an
// allocation that reaches the driver, which one that the pool serves does not.
type Fault string

// The first three last from then on.
const (
	OOM            Fault = "oom"             // allocations fail
	Slow           Fault = "slow"            // launches take ten times as long
	Corrupt        Fault = "corrupt"         // a bit flips in each kernel's output, unreported
	IllegalAddress Fault = "illegal-address" // the launch is a KernelFault
	Crash          Fault = "crash"           // the plugin's process dies; in process, as Lost
	Hang           Fault = "hang"            // the launch never ends
	Lost           Fault = "lost"            // the device drops off
)

var faultKinds = []Fault{OOM, Slow, Corrupt, IllegalAddress, Crash, Hang, Lost}

// scriptedFault strikes at a device's nth launch or allocation.
type scriptedFault struct {
	device int
	kind   Fault
	n      int64
}

func checkKind(kind Fault) error {
	if !slices.Contains(faultKinds, kind) {
		return fmt.Errorf("%q is not a kind of fault; the kinds are %v", kind, faultKinds)
	}
	return nil
}

func parseFault(text string, devices int) (f scriptedFault, err error) {
	device, rest, ok := strings.Cut(text, ":")
	kind, n, counted := strings.Cut(rest, "@")
	if f.device, err = strconv.Atoi(device); !ok || err != nil {
		return f, fmt.Errorf("write DEVICE:KIND or DEVICE:KIND@N, such as 0:%s@3", Crash)
	}
	if f.device < 0 || f.device >= devices {
		return f, fmt.Errorf("there is no device %d among %d", f.device, devices)
	}
	if f.n = 1; counted {
		if f.n, err = strconv.ParseInt(n, 10, 64); err != nil || f.n < 1 {
			return f, fmt.Errorf("%q after the @ is not a number from 1 up", n)
		}
	}
	f.kind = Fault(strings.ToLower(kind))
	return f, checkKind(f.kind)
}

// faults is one device's script, and how far it has got.
type faults struct {
	lost    func(error)
	dropped atomic.Bool

	mu          sync.Mutex
	script      []scriptedFault
	allocations int64
}

func newFaults(all []scriptedFault, device int, lost func(error)) *faults {
	own := slices.DeleteFunc(slices.Clone(all), func(f scriptedFault) bool { return f.device != device })
	return &faults{script: own, lost: lost}
}

// gone returns the error of a device that has dropped off.
func (f *faults) gone() error {
	if f.dropped.Load() {
		return statuses.Errorf(deviceLost, "the device dropped off (a scripted fault)")
	}
	return nil
}

// allocating counts an allocation, and fails it if the script says so.
func (f *faults) allocating() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.allocations++
	if slices.ContainsFunc(f.script, func(s scriptedFault) bool { return s.kind == OOM && s.n <= f.allocations }) {
		return statuses.Errorf(outOfMemory, "a scripted fault")
	}
	return f.gone()
}
