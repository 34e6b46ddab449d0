package stress

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/accelkit/accelkit/accel"
)

const (
	// A run measures speed about measurementsPerRun times, and each measurement takes this many samples.
	measurementsPerRun, samples = 10, 16
	// The timed kernel grows until it takes longEnough.
	longEnough = 250 * time.Microsecond
	// minDifference is the smallest difference in time that can make a device slow.
	minDifference = 100 * time.Microsecond

	copyProbe = "a copy from the host"
)

// Probe is how long a fixed piece of work takes, on the device's own clock.
type Probe struct {
	Name  string        `json:"name"`
	Bytes int64         `json:"bytes"`
	Time  time.Duration `json:"time_ns"`
}

// speedMeter times a device while its workers are paused. Other load on the machine can only add time,
// so a measurement is its fastest sample. A probe's time is the median measurement or the latest,
// whichever is worse.
type speedMeter struct {
	last    time.Time
	history map[string][]time.Duration
}

func (s *speedMeter) due(duration time.Duration) bool {
	return time.Since(s.last) >= duration/measurementsPerRun
}

// measure times each probe on a worker's stream. It does not touch the worker's tiles or random
// numbers: when it is called depends on the clock, and a seed must give the same steps every time.
func (s *speedMeter) measure(w *worker) {
	if s.history == nil {
		s.history = map[string][]time.Duration{}
	}
	var probes []Probe
	add := func(name string, b *buffer, want content, queue func() error) (best time.Duration) {
		best = w.fastest("timing "+name, b, want, queue)
		s.history[name] = append(s.history[name], best)
		probes = append(probes, Probe{name, int64(b.Len()) * wordBytes, max(best, lowerMedian(s.history[name]))})
		return best
	}

	key := uint32(w.steps)
	pattern(key).into(w.pinned.Data())
	add(copyProbe, w.stage, pattern(key), func() error { return accel.Copy(w.stream, w.stage, w.pinned) })
	// No one size suits every device, so the kernel grows until it is long enough to
	// time. A slow device stops sooner, at a size that its peers have timed too.
	churn, b := w.kernels["Churn"], w.stage.Slice(0, min(w.stage.Len(), w.scale.probeWords))
	for rounds, best := int32(4), time.Duration(0); churn != nil && rounds <= w.scale.probeRounds && best < longEnough; rounds *= 8 {
		best = add(fmt.Sprintf("a kernel of %d rounds", rounds), b, churned(key, rounds), func() error {
			return w.stream.Launch(churn, accel.Threads(b.Len()), b, key, rounds)
		})
	}
	if s.last = time.Now(); w.device.ctx.Err() == nil {
		w.device.update(func(r *Result) { r.Probes = probes })
	}
}

// fastest returns the best time of some work that writes want to b. If the device fails meanwhile, it
// returns the largest Duration.
func (w *worker) fastest(what string, b *buffer, want content, queue func() error) time.Duration {
	d, best := w.device, time.Duration(math.MaxInt64)
	events := make([]*accel.Event, samples+1)
	ok := d.do(what, w.stream, func() error {
		release, err := w.stream.Hold() // so that no sample waits for the host
		if err != nil {
			return err
		}
		defer release()
		for i := 0; i < len(events) && err == nil; i++ {
			if events[i], err = w.stream.Record(); err == nil && i < samples {
				err = queue()
			}
		}
		return err
	})
	for i := 0; i < samples && ok; i++ { // each sample has its own timeout, since a device that makes progress is not hung
		ok = d.do(what, w.stream, func() error {
			if err := events[i+1].Sync(d.ctx); err != nil {
				return err
			}
			took, err := events[i+1].Since(events[i])
			best = min(best, took)
			return err
		})
	}
	if !ok || !d.do(what, w.stream, func() error { return d.verify(d.ctx, w.stream, b, 0, want, w.scratch) }) {
		return math.MaxInt64
	}
	return best
}

// compareSpeed says how a device is slower than the others of its model, if it is.
func (r *Report) compareSpeed(index int) (slow string, compared bool) {
	d := &r.Devices[index]
	// A sample can be so long that a busy host interrupts every one. So a kernel counts
	// as slow only if the size before it was at least halfway to the limit too.
	corroborated := true
	for _, own := range d.Probes {
		usual, limit := r.peersTime(index, own), cmp.Or(r.slowFactor, scaleOf(d.Simulated).slowFactor)
		if usual == 0 {
			continue
		}
		compared = true
		if own.Name == copyProbe {
			limit *= 2 // devices often share a bus in pairs
		}
		factor := float64(own.Time) / float64(usual)
		if corroborated && factor >= limit && own.Time-usual >= minDifference {
			slow = fmt.Sprintf("%s takes %v, which is %.1f times its peers' median of %v",
				own.Name, own.Time.Round(time.Microsecond), factor, usual.Round(time.Microsecond))
		}
		corroborated = own.Name == copyProbe || factor >= (1+limit)/2
	}
	return slow, compared
}

// peersTime returns the median time for a probe among a device's peers, or 0 if none has run it.
func (r *Report) peersTime(index int, probe Probe) time.Duration {
	var times []time.Duration
	for i, peer := range r.Devices {
		for _, p := range peer.Probes {
			if i != index && peer.Name == r.Devices[index].Name && p.Name == probe.Name && p.Bytes == probe.Bytes {
				times = append(times, p.Time)
			}
		}
	}
	if len(times) == 0 {
		return 0
	}
	return lowerMedian(times)
}
