// Quickstart runs Saxpy on two simulated devices, all-reduces the results and checks them.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/accelkit/accelkit/accel"
	_ "github.com/accelkit/accelkit/drivers/sim"
	"github.com/accelkit/accelkit/examples/kernels"
	"github.com/accelkit/accelkit/registry"
)

const n = 1 << 16

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	driver, err := registry.Lookup("sim") // or "cuda", "hip", "mlu" or "auto", with that driver imported
	if err != nil {
		return err
	}
	devices := make([]*accel.Device, 2)
	for i := range devices {
		if devices[i], err = driver.Open(ctx, i); err != nil {
			return err
		}
		defer devices[i].Close() //nolint:errcheck // It fails only for a driver in process that hangs.
	}
	comms, err := accel.NewComms(ctx, devices)
	if err != nil {
		return err
	}

	// Queueing does not wait, so one goroutine can drive every rank.
	streams, sums := make([]*accel.Stream, len(comms)), make([]*accel.Buffer[float32], len(comms))
	for rank, comm := range comms {
		if streams[rank], err = comm.Device().NewStream(); err != nil {
			return err
		}
		if sums[rank], err = saxpy(ctx, streams[rank], float32(rank+2)); err != nil {
			return err
		}
		if err := accel.AllReduce(streams[rank], comm, sums[rank], sums[rank], accel.Sum); err != nil {
			return err
		}
	}

	got := make([]float32, n)
	for rank, sum := range sums {
		if err := errors.Join(sum.Read(ctx, streams[rank], got), sum.Free()); err != nil {
			return err
		}
		for i, v := range got {
			if want := float32(2*i+1) + float32(3*i+1); v != want {
				return fmt.Errorf("rank %d has %v at %d, want %v", rank, v, i, want)
			}
		}
		fmt.Printf("%s: %v ... all %d sums are right\n", sum.Device().Info().ID, got[:4], n)
	}
	return nil
}

// saxpy queues y = a*x + 1 for x = 0, 1, 2, ..., and returns y.
func saxpy(ctx context.Context, s *accel.Stream, a float32) (*accel.Buffer[float32], error) {
	dev := s.Device()
	module, err := dev.Load(ctx, kernels.Source("saxpy.go"))
	if err != nil {
		return nil, err
	}
	kernel, err := module.Kernel("Saxpy")
	if err != nil {
		return nil, err
	}
	x, err := accel.Alloc[float32](dev, n)
	if err != nil {
		return nil, err
	}
	y, err := accel.Alloc[float32](dev, n)
	if err != nil {
		return nil, err
	}
	xs := make([]float32, n)
	for i := range xs {
		xs[i] = float32(i)
	}
	return y, errors.Join(
		x.Write(ctx, s, xs),
		y.Fill(s, 1),
		s.Launch(kernel, accel.Threads(n), a, x, y),
		x.Free(), // safe while the kernel is still queued
	)
}
