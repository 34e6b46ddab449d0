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

// Skip is a figure that was not measured.
type Skip struct {
	Name   string `json:"name"`
	Device string `json:"device"`
	Reason string `json:"reason"`
}

// Settings choose what is measured.
type Settings struct {
	// Time is about how long to sample each figure for.
	Time time.Duration
	// Want says whether to measure a figure, by its name.
	Want func(name string) bool
	// Skipped, if set, is told of each wanted figure that a device cannot give.
	Skipped func(Skip)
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
			if !s.Want(f.name) {
				continue
			}
			if f.obstacle != nil && f.obstacle(info) != "" {
				if s.Skipped != nil {
					s.Skipped(Skip{f.name, info.ID, f.obstacle(info)})
				}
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
	obstacle   func(accel.Info) string // says why it cannot be measured, or ""; nil if it always can
	prepare    func(fx *fixture) (sample func() float64)
}

func (f figure) measure(ctx context.Context, addresses []string, duration time.Duration) ([]float64, error) {
	fixtures, samplers := make([]*fixture, len(addresses)), make([]func() float64, len(addresses))
	for i, addr := range addresses {
		fx, err := openFixture(ctx, addr)
		if err != nil {
			return nil, err
		}
		defer fx.close()
		if fixtures[i], samplers[i] = fx, f.prepare(fx); fx.err != nil {
			return nil, fx.err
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
	fx := &fixture{ctx: ctx, address: addr, dev: dev}
	fx.stream, fx.err = dev.NewStream()
	return fx, nil
}

func (fx *fixture) check(err error) {
	if err != nil && fx.err == nil {
		fx.err = err
	}
}

func (fx *fixture) sync() { fx.check(fx.stream.Sync(fx.ctx)) }

func (fx *fixture) buffer(n int) *accel.Buffer[float32] {
	b, err := accel.Alloc[float32](fx.dev, n)
	fx.check(err)
	fx.check(b.Fill(fx.stream, 1))
	fx.buffers = append(fx.buffers, b)
	return b
}

func (fx *fixture) hostBuffer(n int) *accel.HostBuffer[float32] {
	b, err := accel.AllocHost[float32](fx.dev, n)
	fx.check(err)
	fx.buffers = append(fx.buffers, b)
	return b
}

func (fx *fixture) close() {
	_ = fx.dev.Close() // the measurement is over
	for _, b := range fx.buffers {
		_ = b.Free()
	}
}
