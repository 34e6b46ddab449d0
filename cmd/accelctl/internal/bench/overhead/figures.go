package overhead

import (
	"cmp"
	"slices"
	"time"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/registry"
)

const (
	// batch is how many calls one sample times: enough to hide the cost of reading the clock, and too few to fill a stream.
	batch     = 2000
	bulkBytes = 64 << 20
	bulk      = bulkBytes / 4
)

const emptyKernel = `package kernels

import "github.com/accelkit/accelkit/accel/kernel"

func Empty(t kernel.Thread, a float32, x, y []float32) {}
`

var figures = []figure{
	{name: "queue-fill", unit: "us", prepare: func(fx *fixture) func() float64 {
		b := fx.buffer(4)
		return fx.perCall(batch, func() error { return b.Fill(fx.stream, 2) })
	}},
	{name: "queue-copy", unit: "us", prepare: func(fx *fixture) func() float64 {
		dst, src := fx.buffer(4), fx.buffer(4)
		return fx.perCall(batch, func() error { return accel.Copy(fx.stream, dst, src) })
	}},
	{name: "queue-launch", unit: "us", obstacle: noKernels, prepare: func(fx *fixture) func() float64 {
		module, err := fx.dev.Load(fx.ctx, accel.Go("empty.go", emptyKernel))
		fx.check(err)
		k, err := module.Kernel("Empty")
		fx.check(err)
		x, y := fx.buffer(4), fx.buffer(4)
		return fx.perCall(batch, func() error { return fx.stream.Launch(k, accel.Threads(1), 2, x, y) })
	}},
	{name: "fill-and-sync", unit: "us", prepare: func(fx *fixture) func() float64 {
		b := fx.buffer(4)
		return fx.perCall(batch/10, func() error {
			fx.check(b.Fill(fx.stream, 2))
			return fx.stream.Sync(fx.ctx)
		})
	}},
	{name: "replay-100", unit: "us", prepare: func(fx *fixture) func() float64 {
		b := fx.buffer(4)
		g, err := fx.dev.Capture(func(s *accel.Stream) error {
			for range 100 {
				fx.check(b.Fill(s, 2))
			}
			return nil
		})
		fx.check(err)
		return fx.perCall(64, func() error { return fx.stream.Replay(g) })
	}},
	{name: "alloc-and-free", unit: "us", prepare: func(fx *fixture) func() float64 {
		return fx.perCall(batch, func() error {
			b, err := accel.Alloc[float32](fx.dev, 1<<16)
			fx.check(err)
			return b.Free()
		})
	}},
	{name: "host-to-device", unit: "GB/s", prepare: func(fx *fixture) func() float64 {
		b, host := fx.buffer(bulk), fx.hostBuffer(bulk)
		return fx.bandwidth(func() error { return accel.Copy(fx.stream, b, host) })
	}},
	{name: "device-to-host", unit: "GB/s", prepare: func(fx *fixture) func() float64 {
		b, host := fx.buffer(bulk), fx.hostBuffer(bulk)
		return fx.bandwidth(func() error { return accel.Copy(fx.stream, host, b) })
	}},
	{name: "write-slice", unit: "GB/s", prepare: func(fx *fixture) func() float64 {
		b, slice := fx.buffer(bulk), residentSlice()
		return fx.bandwidth(func() error { return b.Write(fx.ctx, fx.stream, slice) })
	}},
	{name: "read-slice", unit: "GB/s", prepare: func(fx *fixture) func() float64 {
		b, slice := fx.buffer(bulk), residentSlice()
		return fx.bandwidth(func() error { return b.Read(fx.ctx, fx.stream, slice) })
	}},
	{name: "memcpy", unit: "GB/s", prepare: func(fx *fixture) func() float64 {
		dst, src := residentSlice(), residentSlice()
		return fx.bandwidth(func() error {
			copy(dst, src)
			return nil
		})
	}},
	{name: "open", unit: "ms", prepare: func(fx *fixture) func() float64 {
		return func() float64 {
			start := time.Now()
			dev, err := registry.Open(fx.ctx, fx.address)
			took := time.Since(start)
			fx.check(err)
			fx.check(dev.Close())
			return took.Seconds() * 1e3
		}
	}},
	{name: "idle-cpu", unit: "% of a core", obstacle: noProcessorTime, prepare: idleLoad},
}

func noKernels(info accel.Info) string {
	if info.Has(accel.FeatureKernels) {
		return ""
	}
	return cmp.Or(info.Missing[accel.FeatureKernels], "the device runs no kernels")
}

// residentSlice returns a slice whose pages are all mapped. Untouched pages share one page of zeros, and read too fast.
func residentSlice() []float32 { return slices.Repeat([]float32{1}, bulk) }

// perCall returns a sampler of the mean microseconds that the program spends in a call, over n calls.
func (fx *fixture) perCall(n int, call func() error) func() float64 {
	return func() float64 {
		fx.sync()
		start := time.Now()
		for range n {
			fx.check(call())
		}
		took := time.Since(start)
		fx.sync()
		return took.Seconds() * 1e6 / float64(n)
	}
}

// bandwidth returns a sampler of the GB/s of a transfer of bulkBytes, timed until it has finished.
func (fx *fixture) bandwidth(transfer func() error) func() float64 {
	return func() float64 {
		start := time.Now()
		fx.check(transfer())
		fx.sync()
		return bulkBytes / time.Since(start).Seconds() / 1e9
	}
}
