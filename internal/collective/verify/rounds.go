package verify

import (
	"cmp"
	"errors"
	"slices"

	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// Repeated rounds are proved once, like this.
//
// Waits stay within a round, and tasks only shrink from one round to the next.
// So if two accesses conflict some rounds apart, they do so counting from round
// 0, and if they are ordered one round apart, they are at any greater distance.
// In scratch, which stays put, two rounds therefore show every race. In Input
// and Output they do so if no two rounds share a byte that is written, which
// roundsIndependent checks.
//
// Round k then computes what round 0 does, k strides further on, provided that
// no task outlasts the task whose result it reads. The symbolic run checks that
// as it goes, by comparing their reach, and runs round 0 alone.
//
// A program that fails either condition may still be right. It is unrolled in full.

const foldedRounds = 2

var errIrregular = errors.New("the rounds cannot be proved at once")

// roundsIndependent reports whether every range of Input or Output that is
// written falls into strides, with each round keeping to its own.
func (m *memory) roundsIndependent() bool {
	stride := m.p.Plans[0].Stride
	// The check of the result counts as a reader.
	results := make([][]access, len(m.stores))
	for _, root := range m.roots() {
		for w := range m.expectations(root) {
			results[m.buffers[w.buffer].store] = append(results[m.buffers[w.buffer].store], m.reading(w))
		}
	}

	var uses []access
	for i, s := range m.stores {
		uses = append(uses[:0], results[i]...)
		for _, a := range s.accesses {
			use := m.accesses[a]
			if use.hi-use.lo > stride {
				return false
			}
			if use.first && m.buffers[i].name.Buffer != schedule.Scratch {
				uses = append(uses, use)
			}
		}
		slices.SortFunc(uses, func(a, b access) int { return cmp.Compare(a.lo, b.lo) })

		// track is the union of uses that overlap in some rounds.
		var track access
		for _, use := range uses {
			if use.lo >= track.reach {
				track = use
			}
			track.hi, track.reach, track.write = max(track.hi, use.hi), max(track.reach, use.reach), track.write || use.write
			if track.write && track.hi-track.lo > stride {
				return false
			}
		}
	}
	return true
}

// reading returns the read that checks an expectation. If rounds are folded, it covers only the first.
func (m *memory) reading(w expectation) access {
	lo := m.buffers[w.buffer].base + w.offset
	a := access{lo: lo, hi: lo + w.size, reach: lo + w.size, buffer: int32(w.buffer), event: noEvent}
	if m.folded {
		a.hi = min(a.hi, lo+m.p.Plans[0].Stride)
	}
	return a
}
