package verify

import (
	"cmp"
	"maps"
	"slices"

	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// transferSizes returns the size of each buffer of an Exchange.
func transferSizes(p *Program) map[schedule.Place]int64 {
	sizes := map[schedule.Place]int64{}
	for rank := range p.Plans {
		earlier := map[schedule.Place]int{}
		for _, t := range p.Operation.Transfers[rank] {
			route := schedule.Place{Rank: rank, Buffer: schedule.Input, Peer: t.Peer}
			if t.Receive {
				route.Buffer = schedule.Output
			}
			name := route
			name.Nth = earlier[route]
			earlier[route]++
			sizes[name] = t.Buffer.Size
		}
	}
	return sizes
}

// partner returns the other half of a transfer.
func partner(s schedule.Place) schedule.Place {
	other := schedule.Place{Rank: s.Peer, Buffer: schedule.Input, Peer: s.Rank, Nth: s.Nth}
	if s.Buffer == schedule.Input {
		other.Buffer = schedule.Output
	}
	return other
}

func checkTransfers(p *Program) *Finding {
	sizes := transferSizes(p)
	for _, s := range slices.SortedFunc(maps.Keys(sizes), comparePlaces) {
		size, ok := sizes[partner(s)]
		if !ok {
			return fault(Unmatched, nil, "%s has no partner", p.Names().Range(s, sizes[s]))
		}
		if size != sizes[s] {
			return fault(Unmatched, nil, "%s and %s differ in size", p.Names().Range(s, sizes[s]), p.Names().Range(partner(s), size))
		}
	}
	return nil
}

func comparePlaces(a, b schedule.Place) int {
	return cmp.Or(a.Rank-b.Rank, int(a.Buffer)-int(b.Buffer), a.Peer-b.Peer, a.Nth-b.Nth)
}
