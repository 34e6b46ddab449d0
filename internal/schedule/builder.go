package schedule

import "github.com/accelkit/accelkit/accel/driver"

// builder collects the tasks of one rank's lane.
//
// Algorithms see the data as a vector of as many blocks as there are ranks, and
// name ranges of them by position. Where ranks have shares, each block is the
// share of the rank at that position. Otherwise the blocks are equal parts of
// the stretch that one round covers.
type builder struct {
	*Schedule
	rank  int
	tasks []Task
}

// place is a rank's buffer, seen as the whole vector.
type place struct {
	rank   int
	buffer Buffer
}

// piece is a stretch of the vector that one task can move.
type piece struct {
	at, slot     int64 // where it begins in the vector, and in scratch
	size, extent int64 // as in Task
}

func (b *builder) own(buffer Buffer) place { return place{b.rank, buffer} }

// source returns where peers find a rank's contribution.
func (b *builder) source(rank int) place {
	if b.staged {
		return place{rank, Scratch}
	}
	return place{rank, Input}
}

// work returns where a rank keeps partial results and what it passes on.
func (b *builder) work(rank int) place {
	if b.scratch > 0 {
		return place{rank, Scratch}
	}
	return place{rank, Output}
}

// order returns the rank at each position.
func (b *builder) order() []int {
	if b.tree != nil {
		return b.tree.order
	}
	return b.nest.top.order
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

func (b *builder) share(rank int) piece {
	extent := b.starts[rank+1] - b.starts[rank]
	return piece{at: b.starts[rank], slot: b.slots[rank], size: min(extent, b.stride), extent: extent}
}

// part cuts a round's stretch into n, and returns those from lo up to hi, unless they are empty.
func (b *builder) part(lo, hi, n int) []piece {
	window := min(b.stride, b.total)
	grain := b.grain(window / int64(n))
	grains := ceilDiv(window, grain)
	from := min(grains*int64(lo)/int64(n)*grain, window)
	to := min(grains*int64(hi)/int64(n)*grain, window)
	if from == to {
		return nil
	}
	return []piece{{at: from, slot: from, size: to - from, extent: b.total - from}}
}

func (b *builder) spans(p piece, places []place) []Span {
	spans := make([]Span, len(places))
	for i, at := range places {
		spans[i] = Span{Rank: at.rank, Buffer: at.buffer, Offset: p.at}
		switch {
		case at.buffer == Scratch:
			spans[i].Offset = p.slot
		case at.buffer == Input && gathers(b.op.Kind), at.buffer == Output && scatters(b.op.Kind):
			spans[i].Offset -= b.starts[at.rank]
		}
	}
	return spans
}

// move adds a Copy, or a Reduce if there are several sources, for each piece.
// Complete says that the result has every rank's contribution.
func (b *builder) move(pieces []piece, src, dst []place, complete bool) {
	for _, p := range pieces {
		t := Task{Kind: Copy, Src: b.spans(p, src), Dst: b.spans(p, dst), Size: p.size, Extent: p.extent}
		if len(src) > 1 {
			t.Kind, t.Divide = Reduce, complete && b.op.Op == driver.Avg
		}
		b.tasks = append(b.tasks, t)
	}
}

// copy moves the blocks from lo up to hi, unless they are already there.
func (b *builder) copy(lo, hi int, src, dst place) {
	if src != dst {
		b.move(b.pieces(lo, hi), []place{src}, []place{dst}, false)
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

// meet tells readers that this rank has data ready, and waits for that of sources.
func (b *builder) meet(signal int, readers, sources []int) {
	if len(readers) > 0 {
		b.post(signal)
	}
	b.wait(signal, sources...)
}

// release ends a round: it tells the ranks that this one has read from that it
// is done, and waits until its own readers are.
func (b *builder) release(signal int, sources, readers []int) {
	if !b.lingers && b.op.Kind != driver.Barrier {
		b.meet(signal, sources, readers)
	}
}

// peers returns the other ranks, beginning with the next, so that not all begin with the same.
func (b *builder) peers() []int {
	peers := make([]int, b.ranks-1)
	for i := range peers {
		peers[i] = (b.rank + 1 + i) % b.ranks
	}
	return peers
}
