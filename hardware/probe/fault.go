package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/diagnose"
	"github.com/accelkit/accelkit/registry"
)

// A Go kernel checks its bounds, so it takes the vendor's language to reach the hardware's own fault.
const wild = `extern "C" __global__ void Wild(unsigned long long address) { *(volatile int *)address = 1; }`

// fault makes a real illegal address, and shows that the device works once it is opened again.
func fault(ctx context.Context, address string) error {
	if err := provokeFault(ctx, address); err != nil {
		return err
	}
	d, err := registry.Lookup(address)
	if err != nil {
		return err
	}
	start := time.Now()
	findings, err := diagnose.Examine(ctx, d, time.Minute)
	if err != nil {
		return err
	}
	// The last check is the verified kernel.
	if last := findings.Checks[len(findings.Checks)-1]; !last.OK {
		return fmt.Errorf("after the fault: %s", last.Detail)
	}
	fmt.Println("opened again and verified a kernel in", time.Since(start).Round(time.Millisecond))
	return nil
}

func provokeFault(ctx context.Context, address string) error {
	s, err := open(ctx, address, accel.FeatureKernels)
	if err != nil {
		return err
	}
	dev := s.Device()
	defer func() { _ = dev.Close() }()
	formats := dev.Info().Formats
	i := slices.IndexFunc(formats, func(f driver.Format) bool { return f == driver.FormatCUDA || f == driver.FormatHIP })
	if i < 0 {
		return fmt.Errorf("%w: the kernel is in CUDA C, and the device takes %v", errSkipped, formats)
	}
	k, err := load(ctx, dev, accel.Source{Format: formats[i], Name: "wild.cu", Data: []byte(wild)}, "Wild")
	if err != nil {
		return err
	}
	if err := s.Launch(k, accel.Threads(1), uint64(16)); err != nil {
		return err
	}
	err = s.Sync(ctx)
	fmt.Println("Sync returned:", err)
	// HIP ends its process at a bad address, which the program sees as a lost device.
	lost := formats[i] == driver.FormatHIP && errors.Is(err, status.DeviceLost)
	if !errors.Is(err, status.KernelFault) && !lost {
		return errors.New("an illegal address was not a kernel fault")
	}
	if dev.Err() == nil {
		return errors.New("the fault did not fail the device")
	}
	return nil
}
