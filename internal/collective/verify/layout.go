package verify

import (
	"maps"
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// buffer is an Input, Output or Scratch, as a range of some store of memory.
type buffer struct {
	name       schedule.Place // with no Offset
	store      int32
	base, size int64
}

// layout says where every buffer lies, under one placement. It is computed from the definition of the
// operation, independently of package schedule, so that a mistake there cannot hide itself.
type layout struct {
	p         *Program
	placement Placement
	// buffers begins with each rank's Input, Output and Scratch. Buffer i is in store i, unless it is in place.
	buffers   []buffer
	transfers map[schedule.Place]int
	// starts has where each rank's share begins, and then the total.
	starts []int64
}

func newLayout(p *Program, placement Placement) *layout {
	op, n := &p.Operation, len(p.Plans)
	l := &layout{p: p, placement: placement, starts: make([]int64, n+1)}
	for rank := range n {
		count := op.Count
		if op.Kind == driver.AllGatherV || op.Kind == driver.ReduceScatterV {
			count = op.Counts[rank]
		}
		l.starts[rank+1] = l.starts[rank] + count*int64(op.Type.Size())
	}
	for rank, plan := range p.Plans {
		in, out := l.sizes(rank)
		src := l.add(schedule.Place{Rank: rank, Buffer: schedule.Input}, in)
		dst := l.add(schedule.Place{Rank: rank, Buffer: schedule.Output}, out)
		l.add(schedule.Place{Rank: rank, Buffer: schedule.Scratch}, plan.Scratch)
		if placement != InPlace || in == 0 || out == 0 {
			continue
		}
		l.buffers[dst].store = l.buffers[src].store
		if in < out {
			l.buffers[src].base = l.starts[rank]
		} else if out < in {
			l.buffers[dst].base = l.starts[rank]
		}
	}
	if op.Kind == driver.Exchange {
		sizes := transferSizes(p)
		l.transfers = make(map[schedule.Place]int, len(sizes))
		for _, name := range slices.SortedFunc(maps.Keys(sizes), comparePlaces) {
			l.transfers[name] = l.add(name, sizes[name])
		}
	}
	return l
}

func (l *layout) add(name schedule.Place, size int64) int {
	l.buffers = append(l.buffers, buffer{name: name, store: int32(len(l.buffers)), size: size})
	return len(l.buffers) - 1
}

// sizes returns the bytes in a rank's Input and Output.
func (l *layout) sizes(rank int) (in, out int64) {
	op, n := &l.p.Operation, len(l.p.Plans)
	share, all := l.starts[rank+1]-l.starts[rank], l.starts[n]
	atRoot := func(size int64) int64 {
		if rank == op.Root || l.p.AnyRoot {
			return size
		}
		return 0
	}
	switch op.Kind {
	case driver.Barrier, driver.Exchange:
		return 0, 0
	case driver.Broadcast:
		return atRoot(share), share
	case driver.Reduce:
		return share, atRoot(share)
	case driver.AllGather, driver.AllGatherV:
		return share, all
	case driver.Gather:
		return share, atRoot(all)
	case driver.ReduceScatter, driver.ReduceScatterV:
		return all, share
	case driver.Scatter:
		return atRoot(all), share
	case driver.AllToAll, driver.AllToAllV, driver.AllToAllVC:
		for peer := range n {
			in += l.bytesSent(rank, peer)
			out += l.bytesSent(peer, rank)
		}
		return in, out
	default:
		return share, share
	}
}

// bytesSent returns the bytes that one rank of an all-to-all sends to another.
func (l *layout) bytesSent(from, to int) int64 {
	op := &l.p.Operation
	if op.Kind == driver.AllToAll {
		return l.starts[1]
	}
	return op.Counts[from*len(l.p.Plans)+to] * int64(op.Type.Size())
}

func bufferIndex(rank int, b schedule.Buffer) int { return 3*rank + int(b) }

// indexOf returns the index of the buffer that a place is in, or -1.
func (l *layout) indexOf(s schedule.Place) int {
	if l.transfers != nil && s.Buffer != schedule.Scratch {
		s.Offset = 0
		if i, ok := l.transfers[s]; ok {
			return i
		}
		return -1
	}
	if s.Peer != 0 || s.Nth != 0 {
		return -1
	}
	return bufferIndex(s.Rank, s.Buffer)
}
