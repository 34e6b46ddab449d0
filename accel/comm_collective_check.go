package accel

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// maxTransfers bounds one Exchange, far above a few to each of thousands of ranks.
const maxTransfers = 1 << 16

// operation is a collective as the program asked for it.
type operation struct {
	kind     driver.CollectiveKind
	elem     driver.Type
	op       Op
	root     int
	dst, src *view
	// counts has rows of one count a rank. End to end, they are the driver's Counts.
	counts    [][]int
	transfers []Transfer
	// symmetric makes a Barrier one that also completes puts.
	symmetric bool

	// inPlaceAllToAll is set by check. No driver does that itself.
	inPlaceAllToAll bool
}

// check refuses what no rank could have meant, and drops the buffers that this rank does not use.
func (o *operation) check(s *Stream, comm *Comm) error {
	switch {
	case o.kind == driver.Barrier:
		return nil
	case o.kind == driver.Exchange:
		return o.checkTransfers(s, comm)
	case o.kind.Reduces() && (o.op < Sum || o.op > Avg):
		return invalid("the operator %d is none of Sum, Prod, Min, Max and Avg", uint8(o.op))
	}
	if err := comm.checkRank("the root", o.root); err != nil {
		return err
	}
	if err := o.checkCounts(comm.size); err != nil {
		return err
	}

	away := comm.rank != o.root
	if away && (o.kind == driver.Reduce || o.kind == driver.Gather) {
		o.dst = nil
		return o.src.checkOn(s, srcRole)
	}
	if away && (o.kind == driver.Broadcast || o.kind == driver.Scatter) {
		o.src = nil
		return o.dst.checkOn(s, dstRole)
	}
	if err := cmp.Or(o.dst.checkOn(s, dstRole), o.src.checkOn(s, srcRole)); err != nil {
		return err
	}

	switch o.kind {
	case driver.AllGather, driver.AllGatherV, driver.Gather:
		return o.checkShare(comm, o.dst, o.src, dstRole, srcRole)
	case driver.ReduceScatter, driver.ReduceScatterV, driver.Scatter:
		return o.checkShare(comm, o.src, o.dst, srcRole, dstRole)
	case driver.AllToAllV, driver.AllToAllVC:
		return o.checkUnevenAllToAll(comm)
	}
	if o.dst.size != o.src.size {
		return errLengths(o.dst, o.src)
	}
	if o.kind == driver.AllToAll {
		if o.src.len()%comm.size != 0 {
			return invalid("%d elements do not divide among %d ranks; AllToAllV takes uneven shares", o.src.len(), comm.size)
		}
		o.inPlaceAllToAll = o.same() && o.src.size > 0
	}
	return o.checkSameOrApart()
}

func (comm *Comm) checkRank(role string, rank int) error {
	if rank < 0 || rank >= comm.size {
		return invalid("%s, %d, is not a rank from 0 to %d", role, rank, comm.size-1)
	}
	return nil
}

func (o *operation) checkCounts(size int) error {
	if o.kind == driver.AllToAllVC && len(o.counts) != size {
		return invalid("the counts have %d rows for %d ranks", len(o.counts), size)
	}
	for _, row := range o.counts {
		if len(row) != size {
			return invalid("there are %d counts for %d ranks", len(row), size)
		}
		most := schedule.MaxBytes / o.elem.Size() / size
		for rank, count := range row {
			if count < 0 || count > most {
				return invalid("the count for rank %d, %d, is not from 0 to the limit of %d", rank, count, most)
			}
		}
	}
	return nil
}

func total(counts []int) (sum int) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

// checkShare checks an operation between a whole vector and this rank's share of it.
func (o *operation) checkShare(comm *Comm, whole, share *view, wholeRole, shareRole string) error {
	before, all := comm.rank*share.len(), comm.size*share.len()
	if o.counts != nil {
		counts := o.counts[0]
		if share.len() != counts[comm.rank] {
			return invalid("%s has %d elements, but the count for this rank, %d, is %d", shareRole, share.len(), comm.rank, counts[comm.rank])
		}
		before, all = total(counts[:comm.rank]), total(counts)
	}
	if whole.len() != all {
		return invalid("%s has %d elements, but the shares of %d ranks make %d", wholeRole, whole.len(), comm.size, all)
	}
	if share.size > 0 && whole.overlaps(share) && share.offset != whole.offset+int64(before*o.elem.Size()) {
		return invalid("%s overlaps %s but is not this rank's share of it, Slice(%d, %d)", shareRole, wholeRole, before, before+share.len())
	}
	return nil
}

func (o *operation) checkUnevenAllToAll(comm *Comm) error {
	var sent, received []int
	if o.kind == driver.AllToAllV {
		sent, received = o.counts[0], o.counts[1]
	} else {
		sent = o.counts[comm.rank]
		for _, row := range o.counts {
			received = append(received, row[comm.rank])
		}
	}
	// Even with nothing to move, a rank that works in place must take the path that its peers do.
	o.inPlaceAllToAll = o.same()
	switch {
	case o.src.len() != total(sent):
		return invalid("the source has %d elements, but this rank sends %d", o.src.len(), total(sent))
	case o.dst.len() != total(received):
		return invalid("the destination has %d elements, but this rank receives %d", o.dst.len(), total(received))
	case o.inPlaceAllToAll && !slices.Equal(sent, received):
		return invalid("in place, a rank must receive from each peer as much as it sends it")
	}
	return o.checkSameOrApart()
}

func (o *operation) same() bool {
	return o.dst.ref == o.src.ref && o.dst.offset == o.src.offset && o.dst.size == o.src.size
}

func (o *operation) checkSameOrApart() error {
	if o.dst.size > 0 && o.src.size > 0 && o.dst.overlaps(o.src) && !o.same() {
		return invalid("the destination and the source overlap, but are not the same")
	}
	return nil
}

func (o *operation) checkTransfers(s *Stream, comm *Comm) error {
	if len(o.transfers) > maxTransfers {
		return invalid("%d transfers are over the limit of %d", len(o.transfers), maxTransfers)
	}
	var toSelf, fromSelf []*view
	for i, t := range o.transfers {
		if err := cmp.Or(t.buffer.checkOn(s, "the buffer"), comm.checkRank("the peer", t.peer)); err != nil {
			if len(o.transfers) > 1 {
				err = fmt.Errorf("transfer %d: %w", i, err)
			}
			return err
		}
		if t.peer == comm.rank && t.receive {
			fromSelf = append(fromSelf, t.buffer)
		} else if t.peer == comm.rank {
			toSelf = append(toSelf, t.buffer)
		}
	}
	if !slices.EqualFunc(toSelf, fromSelf, func(a, b *view) bool { return a.elem == b.elem && a.size == b.size }) {
		return invalid("what a rank sends to itself it must receive in the same Exchange, with the same type and length")
	}
	return o.checkReceivesApart()
}

func (o *operation) checkReceivesApart() error {
	if len(o.transfers) < 2 {
		return nil
	}
	sorted := slices.DeleteFunc(slices.Clone(o.transfers), func(t Transfer) bool { return t.buffer.size == 0 })
	slices.SortFunc(sorted, func(a, b Transfer) int {
		return cmp.Or(cmp.Compare(a.buffer.handle, b.buffer.handle), cmp.Compare(a.buffer.offset, b.buffer.offset))
	})
	// Of the transfers so far in one allocation, furthest reaches the furthest.
	// With receives apart from all the others, any overlap shows against it.
	var furthest Transfer
	for _, t := range sorted {
		if furthest.buffer != nil && furthest.buffer.overlaps(t.buffer) {
			if furthest.receive || t.receive {
				return invalid("a buffer that is received into overlaps another of the same Exchange")
			}
			if t.buffer.offset+t.buffer.size <= furthest.buffer.offset+furthest.buffer.size {
				continue
			}
		}
		furthest = t
	}
	return nil
}
