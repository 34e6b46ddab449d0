package sim

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
)

// Fault is a kind of failure that the simulator can be scripted to have, for
// testing a program's recovery. It happens at a launch, or for [OOM] at an
// allocation that reaches the driver, which one that the pool serves does not.
type Fault string

// The kinds of fault. The first three affect every later launch or allocation too.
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

// injectRequest, with a kind after it, is the Control request that Inject sends.
const injectRequest = "inject "

// Inject arms a fault now, after a test's set-up. It happens at the next launch
// that is queued, or for [OOM] at the next allocation that reaches the driver.
func Inject(d *accel.Device, kind Fault) error {
	if d != nil && !d.Info().Simulated {
		return status.Errorf(status.Unsupported, "cannot inject a fault into %s, which is not simulated", d.Info().ID)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute) // for a frozen plugin
	defer cancel()
	_, err := d.Control(ctx, injectRequest+string(kind))
	return err
}

func (d *device) Control(_ context.Context, request string) (string, error) {
	kind, ok := strings.CutPrefix(request, injectRequest)
	if !ok {
		return "", statuses.Errorf(notSupported, "the simulator has no request %q", request)
	}
	if err := checkKind(Fault(kind)); err != nil {
		return "", statuses.Errorf(invalidValue, "%v", err)
	}
	d.faults.arm(Fault(kind))
	return "", nil
}

// scriptedFault is a fault to inject at a device's nth launch or allocation.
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
