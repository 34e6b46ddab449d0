// Package stress is the burn-in that names the bad card.
//
// Each device has lanes, which are streams that run a seeded mix of steps over
// their share of its memory and compare every result with the host's. Beside them
// a member for each device runs collectives with the others. Members talk through
// the host, never through a device, so they can agree on who has failed, leave
// it out, and find by trying pairs whose fault a failed collective was. They
// behave alike as goroutines of one process and as the ranks of a job.
package stress

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/bytesize"
	"github.com/accelkit/accelkit/internal/job/bootstrap"
)

// The usual values of a [Config], and their limits.
const (
	DefaultStreams = 4
	DefaultTimeout = 30 * time.Second
	maxStreams     = 64
	minMemory      = 64 << 10
)

const (
	// grace takes the place of a longer timeout once time is up, so that a hang does not hold up the end.
	grace = 5 * time.Second
	// tick is how often waits are looked at. They are counted in ticks and not by
	// the clock, so that a host that was suspended or starved blames no device.
	tick = 100 * time.Millisecond
)

// Config says what to run.
type Config struct {
	Duration time.Duration
	Seed     uint64
	// Streams is how many lanes a device has.
	Streams int
	// Bytes is how much memory to test on each device, or else Fraction is, of what is free.
	// With neither, it is most of a real device's and little of a simulated one's.
	Bytes    int64
	Fraction float64
	// Timeout is how long a step may take before its device counts as hung.
	Timeout time.Duration
	// SlowFactor is how many times its peers' time makes a device slow. 0 chooses by the kind of device.
	SlowFactor float64
	// Progress, if set, is given the report so far: at the start, and then several times a second.
	Progress func(*Report)
}

func (c *Config) validate() error {
	switch {
	case c.Timeout < time.Second:
		return invalid("--timeout must be at least 1s")
	case c.Streams < 1 || c.Streams > maxStreams:
		return invalid("--streams must be from 1 to %d", maxStreams)
	case c.Bytes != 0 && c.Bytes < minMemory:
		return invalid("--memory must be at least %s, or a share such as 80%%", bytesize.Format(minMemory))
	case !(c.Fraction >= 0 && c.Fraction <= 1):
		return invalid("--memory must be at most 100%%")
	case c.SlowFactor != 0 && !(c.SlowFactor > 1):
		return invalid("--slow-factor must be above 1")
	}
	return nil
}

func invalid(format string, args ...any) error {
	return status.Errorf(status.InvalidArgument, format, args...)
}

// run is this process's part of a burn-in.
type run struct {
	Config
	driver  *accel.Driver
	started time.Time
	members []*member
	// heard is the latest notes of all members, of whichever process.
	heard atomic.Pointer[[]note]
}

func (r *run) late() bool    { return time.Since(r.started) >= r.Duration }
func (r *run) overdue() bool { return time.Since(r.started)-grace >= r.Duration }

// patience returns how long a wait whose usual limit is given may last now.
func (r *run) patience(usual time.Duration) time.Duration {
	if r.late() {
		return min(usual, grace)
	}
	return usual
}

// Run tests the driver's devices, or under a launcher this rank's, and reports on
// all of the job's. The report is never nil, and holds what was found before an
// error, which says why the run was cut short. See [Report.Err] for its outcome.
func Run(ctx context.Context, d *accel.Driver, c Config) (*Report, error) {
	r := &run{Config: c, driver: d}
	job, err := bootstrap.FromEnv()
	if err = cmp.Or(c.validate(), err); err == nil && job.Size > 1 {
		err = r.asRank(ctx, job)
	} else if err == nil {
		err = r.alone(ctx)
	}
	report := r.report()
	err = cmp.Or(err, report.nothingToRunOn())
	report.conclude(err == nil)
	return report, err
}

func (r *run) alone(ctx context.Context) error {
	infos, err := r.driver.Devices(ctx)
	if err != nil {
		return err
	}
	for _, info := range infos {
		if r.Bytes > info.MemoryBytes && info.Error == "" {
			return invalid("--memory is more than the %s that %s has", bytesize.Format(info.MemoryBytes), info.ID)
		}
	}
	table := newTable(len(infos))
	for i, info := range infos {
		r.members = append(r.members, newMember(r, i, info, table.seat(i)))
	}
	return r.execute(ctx)
}

// execute returns once every device is closed.
func (r *run) execute(ctx context.Context) error {
	r.started = time.Now()
	errs := make([]error, len(r.members))
	var members sync.WaitGroup
	for i, m := range r.members {
		members.Go(func() { errs[i] = m.serve(ctx) })
	}
	ended := make(chan struct{})
	go func() {
		members.Wait()
		close(ended)
	}()
	for {
		if r.Progress != nil {
			r.Progress(r.report())
		}
		select {
		case <-ended:
			if err := errors.Join(errs...); err != nil {
				return cmp.Or(ctx.Err(), err)
			}
			return nil
		case <-time.After(2 * tick):
		}
	}
}

// report returns what is known now.
func (r *run) report() *Report {
	report := &Report{Seed: r.Seed, Devices: []Result{}, Collectives: []Incident{}, slowFactor: r.SlowFactor}
	if len(r.members) == 0 {
		return report
	}
	report.Seconds = time.Since(r.started).Seconds()
	if heard := r.heard.Load(); heard != nil {
		for _, n := range *heard {
			report.Devices = append(report.Devices, n.Result)
		}
	}
	for _, m := range r.members {
		if own := m.result(); m.index < len(report.Devices) {
			report.Devices[m.index] = own
		} else {
			report.Devices = append(report.Devices, own)
		}
	}
	if incidents := r.members[0].incidents.Load(); incidents != nil { // every member has the same
		report.Collectives = *incidents
	}
	return report
}
