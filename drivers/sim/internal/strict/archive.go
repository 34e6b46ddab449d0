package strict

import (
	"cmp"
	"math/bits"
	"slices"
	"sort"
)

// When each command touches other bytes of a page, none subsumes the rest, and the page's records pile
// up. They then move to an archive, where an access takes time for the streams that run beside it, and
// not for each command before it. An archive finds the same races as the records would.

const (
	// maxEndedRecords is how many records of commands that have ended make a page start an archive.
	maxEndedRecords = 4
	// chainsSearched is how many of the newest chains a record may join.
	chainsSearched = 32
	// minCompaction is the least work between two compactions of an archive.
	minCompaction = 32
)

// archive is a page's accesses by commands of this device that have ended.
type archive struct {
	chains [Write + 1][]chain // by kind
	// credit is how many more pieces may be added, or chains passed over, before it is compacted.
	credit int
}

// chain is accesses of one kind, each ordered before the next. So whatever comes after one of them
// comes after the earlier ones too.
type chain struct {
	last   *Command
	pieces []piece
	// bytes is those of all the pieces.
	bytes byteSet
}

// piece is a command's access to the same bytes of each word from first up to end.
type piece struct {
	command    *Command
	bytes      uint64
	line       int32
	first, end uint8
}

// archiveEnded moves the records of commands that have ended to the archive, if the page has one or
// needs one.
func (p *page) archiveEnded() {
	if p.archive == nil {
		ended := 0
		for i := range p.records {
			if p.records[i].command.hasEnded.Load() {
				ended++
			}
		}
		if ended < maxEndedRecords {
			return
		}
		p.archive = &archive{credit: minCompaction}
	}
	slices.SortStableFunc(p.records, func(a, b record) int { return cmp.Compare(a.command.timestamp, b.command.timestamp) })
	for i := range p.records {
		if r := &p.records[i]; r.command.hasEnded.Load() {
			p.archive.add(r)
			r.bytes.any = 0
		}
	}
	p.dropEmptyRecords()
}

func (h *archive) add(r *record) {
	if r.bytes.any == 0 {
		return
	}
	c := h.chainFor(r.command, r.access.Kind)
	c.last = r.command
	c.bytes.add(&r.bytes)
	for rest := r.bytes.any; rest != 0; h.credit-- {
		first := bits.TrailingZeros64(rest)
		bytes, end := r.bytes.word(first), first+1
		for end < pageWords && r.bytes.word(end) == bytes {
			end++
		}
		c.pieces = append(c.pieces, piece{r.command, bytes, r.access.Line, uint8(first), uint8(end)})
		rest &^= bitRange(first, end)
	}
}

// chainFor returns a chain that a command can extend.
func (h *archive) chainFor(c *Command, kind Kind) *chain {
	chains := h.chains[kind]
	for i := len(chains) - 1; i >= max(0, len(chains)-chainsSearched); i-- {
		if chains[i].last.precedesLocally(c) {
			return &chains[i]
		}
	}
	h.chains[kind] = append(chains, chain{})
	return &h.chains[kind][len(chains)]
}

// race returns an access that races with one by c, or nil. Its offset is within the page.
func (h *archive) race(c *Command, a Access, bytes *byteSet) *conflict {
	for kind := range Write + 1 {
		if !a.Kind.conflicts(kind) {
			continue
		}
		h.credit -= len(h.chains[kind])
		for i := range h.chains[kind] {
			if found := h.chains[kind][i].race(c, kind, bytes); found != nil {
				return found
			}
		}
	}
	return nil
}

func (ch *chain) race(c *Command, kind Kind, bytes *byteSet) *conflict {
	if ch.bytes.any&bytes.any == 0 || ch.last.precedes(c) || ch.bytes.firstShared(bytes) < 0 {
		return nil
	}
	for _, p := range slices.Backward(ch.pieces) {
		if p.command.precedes(c) {
			break
		}
		for word := int(p.first); word < int(p.end); word++ {
			if both := p.bytes & bytes.word(word); both != 0 {
				return &conflict{int64(word*wordBytes + bits.TrailingZeros64(both)), p.command, Access{p.line, kind}}
			}
		}
	}
	return nil
}

// mayRace reports whether an access by c to some bytes of a word may race with one in the archive, and
// whether one to any bytes may.
func (h *archive) mayRace(c *Command, a Access, word int, bytes uint64) (here, anywhere bool) {
	for kind := range Write + 1 {
		for i := 0; a.Kind.conflicts(kind) && i < len(h.chains[kind]); i++ {
			if ch := &h.chains[kind][i]; !ch.last.precedes(c) {
				here, anywhere = here || ch.bytes.word(word)&bytes != 0, true
			}
		}
	}
	return here, anywhere
}

// compact drops the accesses that later ones of their chain subsume, and those that the program saw
// end before the timestamp settled. It reports whether any are left.
func (h *archive) compact(settled uint64) bool {
	left := 0
	for kind := range h.chains {
		for i := range h.chains[kind] {
			left += h.chains[kind][i].compact(settled)
		}
		h.chains[kind] = slices.DeleteFunc(h.chains[kind], func(ch chain) bool { return len(ch.pieces) == 0 })
	}
	h.credit = left + minCompaction
	return left > 0
}

// compact is archive.compact for one chain. It returns how many pieces are left.
func (ch *chain) compact(settled uint64) int {
	first := sort.Search(len(ch.pieces), func(i int) bool { return !ch.pieces[i].command.observedBefore(settled) })
	var later setBuilder
	kept := len(ch.pieces)
	for _, p := range slices.Backward(ch.pieces[first:]) {
		var fresh uint64
		for word := p.first; word < p.end; word++ {
			fresh |= p.bytes &^ later.words[word]
			later.words[word] |= p.bytes
		}
		if fresh != 0 {
			later.any |= bitRange(int(p.first), int(p.end))
			kept--
			ch.pieces[kept] = p
		}
	}
	ch.pieces = slices.Delete(ch.pieces, 0, kept)
	if first > 0 && len(ch.pieces) > 0 {
		ch.bytes = byteSet{}
		ch.bytes.add(later.take())
	}
	return len(ch.pieces)
}

// settled returns a timestamp such that whatever the program saw end before it comes before every
// command that can still access m.
func (t *Tracker) settled(m *memory) uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m.symmetric {
		return 0 // other devices' commands do not come after what this device's program has seen
	}
	return t.oldestUnfinished()
}
