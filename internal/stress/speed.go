package stress

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/accelkit/accelkit/accel"
)

const (
	// A run has about this many bouts of timing, of this many samples each.
	bouts, samples = 10, 16
	probeRounds    = 256
	// leastLag is the smallest difference in time that means anything.
	leastLag = 100 * time.Microsecond

	kernelProbe, copyProbe = "a kernel", "a copy from the host"
)

// Probe is how long a fixed piece of work takes, on the device's own clock.
type Probe struct {
	Name  string        `json:"name"`
	Bytes int64         `json:"bytes"`
	Time  time.Duration `json:"time_ns"`
}

// speedometer times a device while its lanes rest. Whatever else the machine is
// doing can only add time, so a bout counts its fastest sample. A probe's time is
// the median bout's or the latest's, whichever is worse.
type speedometer struct {
	last    time.Time
	history map[string][]time.Duration
}

func (s *speedometer) due(duration time.Duration) bool { return time.Since(s.last) >= duration/bouts }

// measure does not touch the lane's tiles or its random numbers, since when it is called depends on the clock.
func (s *speedometer) measure(l *lane) {
	d := l.device
	var probes []Probe
	add := func(name string, b *buffer, want content, queue func() error) {
		d.do("timing "+name, l.stream, func() error {
			best, err := l.fastest(queue)
			if err != nil {
				return err
			}
			s.history[name] = append(s.history[name], best)
			probes = append(probes, Probe{name, int64(b.Len()) * wordBytes, max(best, lowerMedian(s.history[name]))})
			return d.verify(d.ctx, l.stream, b, 0, want, l.scratch)
		})
	}
	if s.history == nil {
		s.history = map[string][]time.Duration{}
	}

	key := uint32(l.steps)
	pattern(key).into(l.pinned.Data())
	add(copyProbe, l.stage, pattern(key), func() error { return accel.Copy(l.stream, l.stage, l.pinned) })
	if churn := l.kernels["Churn"]; churn != nil {
		b := l.stage.Slice(0, min(l.stage.Len(), l.scale.probeWords))
		add(kernelProbe, b, churned(key, probeRounds), func() error {
			return l.stream.Launch(churn, accel.Threads(b.Len()), b, key, probeRounds)
		})
	}
	if s.last = time.Now(); d.ctx.Err() == nil {
		d.update(func(r *Result) { r.Probes = probes })
	}
}

// fastest queues all its samples before the first begins, so that none waits for the host.
func (l *lane) fastest(queue func() error) (time.Duration, error) {
	release, err := l.stream.Hold()
	if err != nil {
		return 0, err
	}
	defer release()
	events := make([]*accel.Event, samples+1)
	for i := range events {
		if events[i], err = l.stream.Record(); err == nil && i < samples {
			err = queue()
		}
		if err != nil {
			return 0, err
		}
	}
	release()
	if err := l.stream.Sync(l.device.ctx); err != nil {
		return 0, err
	}
	best := time.Duration(math.MaxInt64)
	for i := range samples {
		took, err := events[i+1].Since(events[i])
		if err != nil {
			return 0, err
		}
		best = min(best, took)
	}
	return best, nil
}

// compareSpeed says how a device is slower than the others of its model, if it is.
func (r *Report) compareSpeed(index int) (slow string, compared bool) {
	d := &r.Devices[index]
	for _, own := range d.Probes {
		var peers []time.Duration
		for i, peer := range r.Devices {
			at := slices.IndexFunc(peer.Probes, func(p Probe) bool { return p.Name == own.Name && p.Bytes == own.Bytes })
			if i != index && peer.Name == d.Name && at >= 0 && peer.Probes[at].Time > 0 {
				peers = append(peers, peer.Probes[at].Time)
			}
		}
		if len(peers) == 0 {
			continue
		}
		compared = true
		usual, limit := lowerMedian(peers), cmp.Or(r.slowFactor, scaleOf(d.Simulated).slowFactor)
		if own.Name == copyProbe {
			limit *= 2 // devices often share a bus in pairs
		}
		if factor := float64(own.Time) / float64(usual); factor >= limit && own.Time-usual >= leastLag {
			return fmt.Sprintf("%s takes %v, which is %.1f times its peers' median of %v",
				own.Name, own.Time.Round(time.Microsecond), factor, usual.Round(time.Microsecond)), true
		}
	}
	return "", compared
}
