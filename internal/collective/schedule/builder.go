package schedule

import (
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
)

// builder collects the tasks of one rank's lane.
//
// Algorithms see the data as a vector of as many blocks as there are ranks, and
// name ranges of them by position. Where ranks have shares, each block is the
// share of the rank at that position. Otherwise the blocks are equal parts of
// the range that one round covers.
type builder struct {
	*Schedule
	rank  int
	tasks []Task
	// operandPool is an empty slice whose spare capacity, if any, stores the operands of copyStrided.
	operandPool []Place
}

// piece is a range of the vector that one task can move.
type piece struct {
	at, slot     int64 // where it begins in the vector, and in scratch
	size, extent int64 // as in Task
}

// bufferOf returns the start of a rank's buffer, which algorithms see as the whole vector.
func bufferOf(rank int, buffer Buffer) Place { return Place{Rank: rank, Buffer: buffer} }

func (b *builder) own(buffer Buffer) Place { return bufferOf(b.rank, buffer) }

// source returns where peers find a rank's contribution.
func (b *builder) source(rank int) Place {
	if b.staged {
		return bufferOf(rank, Scratch)
	}
	return bufferOf(rank, Input)
}

// work returns where a rank keeps partial results and what it passes on.
func (b *builder) work(rank int) Place {
	if b.scratch > 0 {
		return bufferOf(rank, Scratch)
	}
	return bufferOf(rank, Output)
}

// order returns the rank at each position.
func (b *builder) order() []int {
	if b.tree != nil {
		return b.tree.order
	}
	return b.hierarchy.top.order
}

// pieces returns the bytes of the blocks from lo up to hi.
func (b *builder) pieces(lo, hi int) []piece {
	if b.starts == nil {
		return b.part(lo, hi, b.ranks)
	}
	var pieces []piece
	for _, rank := range b.order()[lo:hi] {
		p := b.share(rank)
		switch last := len(pieces) - 1; {
		case p.size == 0:
		case b.rounds == 1 && last >= 0 && pieces[last].at+pieces[last].size == p.at:
			pieces[last].size += p.size
			pieces[last].extent += p.size
		default:
			pieces = append(pieces, p)
		}
	}
	return pieces
}

// share returns the piece that is a rank's share.
func (b *builder) share(rank int) piece {
	extent := b.starts[rank+1] - b.starts[rank]
	return piece{at: b.starts[rank], slot: b.slots[rank], size: min(extent, b.stride), extent: extent}
}

// part cuts one round's range into n parts, and returns those from lo up to hi as one piece, unless
// that is empty.
func (b *builder) part(lo, hi, n int) []piece {
	window := min(b.stride, b.total)
	grain := b.granularity(window / int64(n))
	grains := ceilDiv(window, grain)
	from := min(grains*int64(lo)/int64(n)*grain, window)
	to := min(grains*int64(hi)/int64(n)*grain, window)
	if from == to {
		return nil
	}
	return []piece{{at: from, slot: from, size: to - from, extent: b.total - from}}
}

// locate returns where a piece lies in each of some buffers.
func (b *builder) locate(p piece, buffers []Place) []Place {
	places := slices.Clone(buffers)
	for i := range places {
		at := &places[i]
		switch at.Offset = p.at; {
		case at.Buffer == Scratch:
			at.Offset = p.slot
		case at.Buffer == Input && gathers(b.op.Kind), at.Buffer == Output && scatters(b.op.Kind):
			at.Offset -= b.starts[at.Rank]
		}
	}
	return places
}

// move adds a Copy, or a Reduce if there are several sources, for each piece.
// complete says that the result has every rank's contribution.
func (b *builder) move(pieces []piece, src, dst []Place, complete bool) {
	for _, p := range pieces {
		t := Task{Kind: Copy, Src: b.locate(p, src), Dst: b.locate(p, dst), Size: p.size, Extent: p.extent}
		if len(src) > 1 {
			t.Kind, t.Divide = Reduce, complete && b.op.Op == driver.Avg
		}
		b.tasks = append(b.tasks, t)
	}
}

// copy moves the blocks from lo up to hi, unless they are already there.
func (b *builder) copy(lo, hi int, src, dst Place) {
	if src != dst {
		b.move(b.pieces(lo, hi), []Place{src}, []Place{dst}, false)
	}
}

func (b *builder) post(signal int) {
	b.tasks = append(b.tasks, Task{Kind: Post, Signal: signal})
}

func (b *builder) wait(signal int, ranks ...int) {
	for _, rank := range ranks {
		b.tasks = append(b.tasks, Task{Kind: Wait, Rank: rank, Signal: signal})
	}
}

// postAndWait tells readers that this rank has data ready, and waits for that of sources.
func (b *builder) postAndWait(signal int, readers, sources []int) {
	if len(readers) > 0 {
		b.post(signal)
	}
	b.wait(signal, sources...)
}

// finalWait ends a round: it tells the ranks that this one has read from that it is done, and waits
// until its own readers are.
func (b *builder) finalWait(signal int, sources, readers []int) {
	if !b.skipsFinalWait && b.op.Kind != driver.Barrier {
		b.postAndWait(signal, sources, readers)
	}
}

// peers returns the other ranks, beginning with the next, so that not all ranks read the same peer
// first.
func (b *builder) peers() []int {
	peers := make([]int, b.ranks-1)
	for i := range peers {
		peers[i] = (b.rank + 1 + i) % b.ranks
	}
	return peers
}
