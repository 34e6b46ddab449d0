// Package overhead measures what the plugin boundary costs: each figure through
// a plugin and in process, in alternating samples of one run.
package overhead

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/internal/address"
	"github.com/accelkit/accelkit/registry"
)

// Result is one figure, as the median of its samples.
type Result struct {
	Name   string  `json:"name"`
	Device string  `json:"device"`
	Unit   string  `json:"unit"`
	Plugin float64 `json:"plugin"`
	// InProcess is nil for a driver that is not linked into the program.
	InProcess *float64 `json:"inprocess"`
}

// Settings choose what is measured.
type Settings struct {
	// Time is about how long to sample each figure for.
	Time time.Duration
	// Want says whether to measure a figure, by its name.
	Want func(name string) bool
}

const minSamples = 3

// Measure measures each device of an address, and calls report with each result.
func Measure(ctx context.Context, addr string, s Settings, report func(Result)) error {
	drv, err := registry.Lookup(addr)
	if err != nil {
		return err
	}
	infos, err := drv.Devices(ctx)
	if err != nil {
		return err
	}
	for _, info := range infos {
		sides := []string{address.With(addr, info.ID, "inprocess=0"), address.With(addr, info.ID, "inprocess=1")}
		if _, err := registry.Lookup(sides[1]); err != nil {
			sides = sides[:1]
		}
		for _, f := range figures {
			if !s.Want(f.name) || f.possible != nil && !f.possible(info) {
				continue
			}
			medians, err := f.measure(ctx, sides, s.Time)
			if err != nil {
				return err
			}
			result := Result{Name: f.name, Device: info.ID, Unit: f.unit, Plugin: medians[0]}
			if len(medians) > 1 {
				result.InProcess = &medians[1]
			}
			report(result)
		}
	}
	return nil
}

// figure is something to measure. prepare sets a device up, and returns what takes one sample.
type figure struct {
	name, unit string
	possible   func(accel.Info) bool // nil if it always is
	prepare    func(r *fixture) (sample func() float64)
}

func (f figure) measure(ctx context.Context, addresses []string, duration time.Duration) ([]float64, error) {
	fixtures, samplers := make([]*fixture, len(addresses)), make([]func() float64, len(addresses))
	for i, addr := range addresses {
		r, err := openFixture(ctx, addr)
		if err != nil {
			return nil, err
		}
		defer r.close()
		if fixtures[i], samplers[i] = r, f.prepare(r); r.err != nil {
			return nil, r.err
		}
		samplers[i]() // warms up
	}

	samples := make([][]float64, len(addresses))
	for start := time.Now(); len(samples[0]) < minSamples || time.Since(start) < duration; {
		for i, sample := range samplers {
			samples[i] = append(samples[i], sample())
			if err := cmp.Or(fixtures[i].err, ctx.Err()); err != nil {
				return nil, err
			}
		}
	}
	medians := make([]float64, len(samples))
	for i, taken := range samples {
		slices.Sort(taken)
		medians[i] = taken[len(taken)/2]
	}
	return medians, nil
}

// fixture is an open device and a stream to measure on. It remembers its first error,
// so that timed loops need no error handling.
type fixture struct {
	ctx     context.Context
	address string
	dev     *accel.Device
	stream  *accel.Stream
	buffers []interface{ Free() error }
	err     error
}

func openFixture(ctx context.Context, addr string) (*fixture, error) {
	dev, err := registry.Open(ctx, addr)
	if err != nil {
		return nil, err
	}
	r := &fixture{ctx: ctx, address: addr, dev: dev}
	r.stream, r.err = dev.NewStream()
	return r, nil
}

func (r *fixture) check(err error) {
	if err != nil && r.err == nil {
		r.err = err
	}
}

func (r *fixture) sync() { r.check(r.stream.Sync(r.ctx)) }

func (r *fixture) buffer(n int) *accel.Buffer[float32] {
	b, err := accel.Alloc[float32](r.dev, n)
	r.check(err)
	r.check(b.Fill(r.stream, 1))
	r.buffers = append(r.buffers, b)
	return b
}

func (r *fixture) hostBuffer(n int) *accel.HostBuffer[float32] {
	b, err := accel.AllocHost[float32](r.dev, n)
	r.check(err)
	r.buffers = append(r.buffers, b)
	return b
}

func (r *fixture) close() {
	_ = r.dev.Close() // the measurement is over
	for _, b := range r.buffers {
		_ = b.Free()
	}
}
