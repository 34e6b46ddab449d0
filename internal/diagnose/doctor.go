// Package diagnose answers "why does it not see my device?" for any driver. It
// adds to the driver's own findings a tiny verified kernel on each device.
package diagnose

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/examples/kernels"
	"github.com/accelkit/accelkit/internal/diagnose/machine"
)

// Findings are the checks of one driver.
type Findings struct {
	Checks []accel.Check
	// Absent means that the machine has none of the driver's devices, so that its failed checks are no fault.
	Absent bool
}

// Passed reports whether every check did.
func (f Findings) Passed() bool {
	return !slices.ContainsFunc(f.Checks, func(c accel.Check) bool { return !c.OK })
}

// Examine checks a driver, and each device that its address names. No step takes longer than patience.
// The error is for an address that is wrong, which is no finding about the machine.
func Examine(ctx context.Context, d *accel.Driver, patience time.Duration) (Findings, error) {
	var f Findings
	checks, err := within(ctx, patience, d.Diagnose)
	switch {
	case errors.Is(err, status.InvalidArgument):
		return f, err
	case err != nil && !errors.Is(err, status.Unsupported):
		return Findings{Checks: []accel.Check{failure("driver", err)}}, nil
	}
	f.Checks = checks

	infos, err := within(ctx, patience, d.Devices)
	if errors.Is(err, status.InvalidArgument) {
		return f, err
	}
	if err != nil {
		f.Absent = errors.Is(err, status.Unavailable) &&
			!slices.ContainsFunc(checks, func(c accel.Check) bool { return c.Name == machine.HardwareCheck && c.OK })
		if f.Passed() { // or else the cause has been named
			f.Checks = append(f.Checks, failure("devices", err))
		}
		return f, nil
	}
	for _, info := range infos {
		did, err := within(ctx, patience, func(ctx context.Context) (string, error) { return try(ctx, d, info) })
		check := accel.Check{Name: "run on " + info.ID, OK: true, Detail: info.Name + " " + did}
		if err != nil {
			check = failure(check.Name, err)
		}
		f.Checks = append(f.Checks, check)
	}
	return f, nil
}

func within[R any](ctx context.Context, patience time.Duration, step func(context.Context) (R, error)) (R, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("the driver did not answer within %v", patience))
	defer cancel()
	return step(ctx)
}

func failure(name string, err error) accel.Check {
	e := status.From(err)
	if e.Advice == "" {
		e.Advice = "Run again with ACCEL_LOG=debug, and read the kernel's log (dmesg)."
	}
	return accel.Check{Name: name, Detail: e.Reason(), Advice: e.Advice}
}

// try runs a kernel on a device, or with no compiler a copy, and says which.
func try(ctx context.Context, d *accel.Driver, info accel.Info) (did string, err error) {
	dev, err := d.Open(ctx, info.Index)
	if err != nil {
		return "", err
	}
	defer func() { _ = dev.Close() }()
	s, err := dev.NewStream()
	if err != nil {
		return "", err
	}
	const n = 1000
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(i)
	}
	memory, err := accel.Alloc[float32](dev, 2*n)
	if err != nil {
		return "", err
	}
	x, y := memory.Slice(0, n), memory.Slice(n, 2*n)
	if err := errors.Join(x.Write(ctx, s, values), accel.Copy(s, y, x)); err != nil {
		return "", err
	}

	did, factor := "copied and verified memory; it cannot compile a kernel", 1
	if dev.Info().Has(accel.FeatureKernels) {
		did, factor = "ran a kernel, and its result is right", 3
		if err := saxpy(ctx, s, 2, x, y); err != nil {
			return "", err
		}
	}
	if err := y.Read(ctx, s, values); err != nil {
		return "", err
	}
	for i, got := range values {
		if want := float32(factor * i); got != want {
			return "", &status.Error{
				Code: status.Internal, Text: fmt.Sprintf("wrong result: element %d is %v, and should be %v", i, got, want),
				Advice: "Take the device out of service, and test it with accelctl stress.",
			}
		}
	}
	return did, nil
}

func saxpy(ctx context.Context, s *accel.Stream, a float32, x, y *accel.Buffer[float32]) error {
	module, err := s.Device().Load(ctx, kernels.Source("saxpy.go"))
	if err != nil {
		return err
	}
	k, err := module.Kernel("Saxpy")
	if err != nil {
		return err
	}
	return s.Launch(k, accel.Threads(y.Len()), a, x, y)
}
