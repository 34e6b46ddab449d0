package diagnose

import (
	"context"
	_ "embed" // for saxpySource
	"errors"
	"fmt"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
)

//go:embed saxpy.go
var saxpySource string

// selfTest runs a kernel on a device, or with no compiler a copy, verifies the result and says which it did.
func selfTest(ctx context.Context, d *accel.Driver, info accel.Info) (did string, err error) {
	dev, err := d.Open(ctx, info.Index)
	if err != nil {
		return "", err
	}
	defer func() { _ = dev.Close() }()
	s, err := dev.NewStream()
	if err != nil {
		return "", err
	}
	defer func() { _ = s.Close() }()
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
		if err := launchSaxpy(ctx, s, 2, x, y); err != nil {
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

func launchSaxpy(ctx context.Context, s *accel.Stream, a float32, x, y *accel.Buffer[float32]) error {
	module, err := s.Device().Load(ctx, accel.Go("saxpy.go", saxpySource))
	if err != nil {
		return err
	}
	defer func() { _ = module.Close() }()
	k, err := module.Kernel("Saxpy")
	if err != nil {
		return err
	}
	return s.Launch(k, accel.Threads(y.Len()), a, x, y)
}
