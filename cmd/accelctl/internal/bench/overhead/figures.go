package overhead

import (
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
	{name: "queue-fill", unit: "us", prepare: func(r *fixture) func() float64 {
		b := r.buffer(4)
		return r.perCall(batch, func() error { return b.Fill(r.stream, 2) })
	}},
	{name: "queue-copy", unit: "us", prepare: func(r *fixture) func() float64 {
		dst, src := r.buffer(4), r.buffer(4)
		return r.perCall(batch, func() error { return accel.Copy(r.stream, dst, src) })
	}},
	{name: "queue-launch", unit: "us", possible: hasKernels, prepare: func(r *fixture) func() float64 {
		module, err := r.dev.Load(r.ctx, accel.Go("empty.go", emptyKernel))
		r.check(err)
		k, err := module.Kernel("Empty")
		r.check(err)
		x, y := r.buffer(4), r.buffer(4)
		return r.perCall(batch, func() error { return r.stream.Launch(k, accel.Threads(1), 2, x, y) })
	}},
	{name: "fill-and-sync", unit: "us", prepare: func(r *fixture) func() float64 {
		b := r.buffer(4)
		return r.perCall(batch/10, func() error {
			r.check(b.Fill(r.stream, 2))
			return r.stream.Sync(r.ctx)
		})
	}},
	{name: "replay-100", unit: "us", prepare: func(r *fixture) func() float64 {
		b := r.buffer(4)
		g, err := r.dev.Capture(func(s *accel.Stream) error {
			for range 100 {
				r.check(b.Fill(s, 2))
			}
			return nil
		})
		r.check(err)
		return r.perCall(64, func() error { return r.stream.Replay(g) })
	}},
	{name: "alloc-and-free", unit: "us", prepare: func(r *fixture) func() float64 {
		return r.perCall(batch, func() error {
			b, err := accel.Alloc[float32](r.dev, 1<<16)
			r.check(err)
			return b.Free()
		})
	}},
	{name: "host-to-device", unit: "GB/s", prepare: func(r *fixture) func() float64 {
		b, host := r.buffer(bulk), r.hostBuffer(bulk)
		return r.bandwidth(func() error { return accel.Copy(r.stream, b, host) })
	}},
	{name: "device-to-host", unit: "GB/s", prepare: func(r *fixture) func() float64 {
		b, host := r.buffer(bulk), r.hostBuffer(bulk)
		return r.bandwidth(func() error { return accel.Copy(r.stream, host, b) })
	}},
	{name: "write-slice", unit: "GB/s", prepare: func(r *fixture) func() float64 {
		b, slice := r.buffer(bulk), residentSlice()
		return r.bandwidth(func() error { return b.Write(r.ctx, r.stream, slice) })
	}},
	{name: "read-slice", unit: "GB/s", prepare: func(r *fixture) func() float64 {
		b, slice := r.buffer(bulk), residentSlice()
		return r.bandwidth(func() error { return b.Read(r.ctx, r.stream, slice) })
	}},
	{name: "memcpy", unit: "GB/s", prepare: func(r *fixture) func() float64 {
		dst, src := residentSlice(), residentSlice()
		return r.bandwidth(func() error {
			copy(dst, src)
			return nil
		})
	}},
	{name: "open", unit: "ms", prepare: func(r *fixture) func() float64 {
		return func() float64 {
			start := time.Now()
			dev, err := registry.Open(r.ctx, r.address)
			took := time.Since(start)
			r.check(err)
			r.check(dev.Close())
			return took.Seconds() * 1e3
		}
	}},
	{name: "idle-cpu", unit: "% of a core", possible: canMeasureIdle, prepare: idleLoad},
}

func hasKernels(info accel.Info) bool { return info.Has(accel.FeatureKernels) }

// residentSlice returns a slice whose pages are all mapped. Untouched pages share one page of zeros, and read too fast.
func residentSlice() []float32 { return slices.Repeat([]float32{1}, bulk) }

// perCall returns a sampler of the mean microseconds that the program spends in a call, over n calls.
func (r *fixture) perCall(n int, call func() error) func() float64 {
	return func() float64 {
		r.sync()
		start := time.Now()
		for range n {
			r.check(call())
		}
		took := time.Since(start)
		r.sync()
		return took.Seconds() * 1e6 / float64(n)
	}
}

// bandwidth returns a sampler of the GB/s of a transfer of bulkBytes, timed until it has finished.
func (r *fixture) bandwidth(transfer func() error) func() float64 {
	return func() float64 {
		start := time.Now()
		r.check(transfer())
		r.sync()
		return bulkBytes / time.Since(start).Seconds() / 1e9
	}
}
