package accel

import (
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
)

// vectorClock lists the positions in other streams that a stream comes after, through
// any chain of events. A strict device finds races from this order alone, whatever the
// timing, and cannot see the links that pass through other devices, so this package
// tracks them. Only positions on strict devices that the program has not seen end are
// kept.
//
// A vectorClock is immutable, so events share their stream's.
type vectorClock []position

// with returns the vector clock after waiting for p, whose own vector clock is others.
func (c vectorClock) with(p position, others vectorClock) vectorClock {
	var merged vectorClock
	for _, positions := range [...]vectorClock{c, others, {p}} {
		for _, q := range positions {
			if !q.stream.dev.strict || q.observed() {
				continue
			}
			if i := slices.IndexFunc(merged, func(m position) bool { return m.stream == q.stream }); i < 0 {
				merged = append(merged, q)
			} else {
				merged[i].seq = max(merged[i].seq, q.seq)
			}
		}
	}
	return merged
}

// covers reports whether c comes after p.
func (c vectorClock) covers(p position) bool {
	return slices.ContainsFunc(c, func(q position) bool { return q.stream == p.stream && q.seq >= p.seq })
}

// observe tells strict devices that the program has seen p end, and so all of c.
func (c vectorClock) observe(p position) {
	p.observe()
	for _, q := range c {
		q.observe()
	}
}

func (p position) observed() bool { return p.stream.observed.Load() >= p.seq }

// observe tells a strict device that the program has seen p end.
func (p position) observe() {
	d := p.stream.dev
	if !d.strict || p.observed() || d.failure.Load() != nil {
		return
	}
	// The notice goes first: whoever finds observed set may queue work at once.
	d.inner.Notify(driver.Notice{Kind: driver.Observed, Event: p.event()})
	for seen := p.stream.observed.Load(); seen < p.seq && !p.stream.observed.CompareAndSwap(seen, p.seq); {
		seen = p.stream.observed.Load()
	}
}
