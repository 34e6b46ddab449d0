package accel

import (
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
)

// vectorClock lists the positions in other streams that a stream comes after, through
// any chain of events. A strict device finds races from this order alone, whatever the
// timing, and cannot see the links that pass through other devices, so this package
// tracks them. Only positions on strict devices that the program has not seen end are
// kept. A transitive device follows the links between its own streams, so there a position
// stands for those that it comes after, which may be left out.
//
// A vectorClock is immutable, so events share their stream's.
type vectorClock []position

// with returns the vector clock after waiting for p, whose own vector clock is others.
func (c vectorClock) with(p position, others vectorClock) vectorClock {
	var merged vectorClock
	for _, positions := range [...]vectorClock{c, others, {p}} {
		for _, q := range positions {
			implied := q != p && q.stream.dev == p.stream.dev && q.stream.dev.transitive && others.covers(q)
			if !q.stream.dev.strict || q.observed() || implied {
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

// ownPositions is how many positions on its own transitive device a stream's vector clock keeps. The
// device needs none: they serve to replace older positions in the clocks of other devices' streams.
const ownPositions = 8

// trim drops the oldest positions on d, of which d has been told, from a clock that is not yet shared.
func (c vectorClock) trim(d *Device) vectorClock {
	own := 0
	for i := len(c) - 1; i >= 0 && d.transitive; i-- {
		if c[i].stream.dev != d {
			continue
		}
		if own++; own > ownPositions {
			c = slices.Delete(c, i, i+1)
		}
	}
	return c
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
