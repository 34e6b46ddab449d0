package strict

import "math/bits"

// tileLen is how many elements a tile has: one for each bit of a word.
const tileLen = 64

// stamp says which thread accessed an element, and at which line.
type stamp uint32

const threadBits = 11

func stampOf(line int32, thread int) stamp { return stamp(line)<<threadBits | stamp(thread) }
func (s stamp) line() int32                { return int32(s >> threadBits) }
func (s stamp) thread() int                { return int(s % (1 << threadBits)) }

// stampSet has a stamp for some of a tile's elements. Usually neighbouring threads access neighbouring
// elements, and then element i has the stamp first+i. A parameter named first means the same
// throughout the package.
type stampSet struct {
	elements  uint64
	first     stamp
	irregular bool
	stamps    *[tileLen]stamp // counts only if irregular; kept for reuse
}

func (p *stampSet) at(i int) stamp {
	if p.irregular {
		return p.stamps[i%tileLen]
	}
	return p.first + stamp(i)
}

// others returns those of the elements whose stamp is from a thread other than that of first+i.
func (p *stampSet) others(elements uint64, first stamp) uint64 {
	if elements &= p.elements; elements == 0 || !p.irregular && (p.first-first).thread() == 0 {
		return 0
	}
	for rest := elements; p.irregular && rest != 0; rest &= rest - 1 {
		if i := bits.TrailingZeros64(rest); (p.at(i) - first - stamp(i)).thread() == 0 {
			elements &^= 1 << i
		}
	}
	return elements
}

// add stamps those of the elements that have no stamp yet.
func (p *stampSet) add(elements uint64, first stamp) {
	elements &^= p.elements
	switch {
	case elements == 0:
	case p.elements == 0:
		p.first, p.irregular = first, false
	case p.irregular:
		p.store(elements, first)
	case p.first != first:
		if p.stamps == nil {
			p.stamps = new([tileLen]stamp)
		}
		p.irregular = true
		p.store(p.elements, p.first)
		p.store(elements, first)
	}
	p.elements |= elements
}

func (p *stampSet) store(elements uint64, first stamp) {
	for ; elements != 0; elements &= elements - 1 {
		i := bits.TrailingZeros64(elements)
		p.stamps[i%tileLen] = first + stamp(i)
	}
}

// stampSets is how many sets a tile has: one for writes, and two each for reads and atomic accesses,
// for two different threads. More would add nothing: at least one of the two differs from the thread
// of any later access.
const stampSets = 2*int(Write) + 1

// tile is one group's accesses to tileLen consecutive elements.
type tile struct {
	// phase is when it was last touched. The stamp sets have the accesses of that phase.
	phase     uint64
	stampSets [stampSets]stampSet
	// accessed is the elements that any stamp set has.
	accessed uint64
	// written is the elements that are known to have been written.
	written uint64

	// firsts has, for device memory, the lines that first accessed each element in each way. For shared memory it is nil.
	firsts    []firstAccess
	fewFirsts [2]firstAccess
}

type firstAccess struct {
	Access
	elements uint64
}

// begin starts a phase.
func (t *tile) begin(phase uint64) {
	t.phase, t.accessed = phase, 0
	for i := range t.stampSets {
		t.stampSets[i].elements = 0
	}
}

// race returns an element that another thread has accessed in this phase in a
// way that conflicts with kind, and that access. Otherwise it returns -1.
func (t *tile) race(kind Kind, elements uint64, first stamp) (element int, theirs Kind, by stamp) {
	if elements&t.accessed == 0 {
		return -1, 0, 0
	}
	for n := range t.stampSets {
		if p, theirs := &t.stampSets[n], Kind(n/2); p.elements&elements != 0 && kind.conflicts(theirs) {
			if racing := p.others(elements, first); racing != 0 {
				i := bits.TrailingZeros64(racing)
				return i, theirs, p.at(i)
			}
		}
	}
	return -1, 0, 0
}

func (t *tile) add(a Access, elements uint64, first stamp) {
	p := &t.stampSets[2*a.Kind]
	if a.Kind != Write && p.elements&elements != 0 {
		t.stampSets[2*a.Kind+1].add(p.others(elements, first), first)
	}
	p.add(elements, first)
	t.markAccessed(a, elements)
}

// markAccessed records all of an access but its stamps.
func (t *tile) markAccessed(a Access, elements uint64) {
	if t.accessed |= elements; a.Kind != Read {
		t.written |= elements
	}
	if t.firsts != nil {
		t.recordFirst(a, elements)
	}
}

// recordFirst adds to firsts the elements that have not yet had this kind of access.
func (t *tile) recordFirst(a Access, elements uint64) {
	var own *firstAccess
	for i := range t.firsts {
		if first := &t.firsts[i]; first.Kind == a.Kind {
			if elements &^= first.elements; first.Line == a.Line {
				own = first
			}
		}
	}
	if own != nil {
		own.elements |= elements
	} else if elements != 0 {
		t.firsts = append(t.firsts, firstAccess{a, elements})
	}
}
