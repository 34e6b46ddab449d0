package strict

import (
	"math/bits"
	"slices"
)

const (
	pageBytes = 4096
	wordBytes = 64
	pageWords = pageBytes / wordBytes
	allBits   = ^uint64(0)
)

// byteSet is a set of a page's bytes: a bitmap of 64 words that stores only the words that are neither
// empty nor full. Whole pages and aligned runs cost no storage.
type byteSet struct {
	// any and full have a bit for each word that is not empty, and that is full.
	any, full uint64
	// partial has the other words in order. Past maxSparseWords of them it becomes dense, with an
	// element for every word, so that no change moves the rest.
	partial []uint64
}

const maxSparseWords = 4

// bitRange returns a word with the bits from lo up to hi set.
func bitRange(lo, hi int) uint64 { return allBits >> (64 - uint(hi-lo)) << uint(lo) }

func (s *byteSet) isDense() bool { return len(s.partial) == pageWords }

// index returns where a word is, or would be, in partial.
func (s *byteSet) index(word int) int {
	if s.isDense() {
		return word
	}
	return bits.OnesCount64(s.any &^ s.full & (1<<word - 1))
}

func (s *byteSet) makeDense() {
	words := make([]uint64, pageWords)
	for i := range words {
		words[i] = s.word(i)
	}
	s.partial = words
}

func (s *byteSet) word(i int) uint64 {
	switch {
	case s.full>>i&1 != 0:
		return allBits
	case s.any>>i&1 == 0:
		return 0
	}
	return s.partial[s.index(i)]
}

func (s *byteSet) setWord(i int, value uint64) {
	bit := uint64(1) << i
	was, is := s.any&^s.full&bit != 0, value != 0 && value != allBits
	if is && !was && len(s.partial) >= maxSparseWords && !s.isDense() {
		s.makeDense()
	}
	switch index := s.index(i); {
	case was && is, s.isDense():
		s.partial[index] = value
	case was:
		s.partial = slices.Delete(s.partial, index, index+1)
	case is:
		s.partial = slices.Insert(s.partial, index, value)
	}
	s.any, s.full = s.any&^bit, s.full&^bit
	if value != 0 {
		s.any |= bit
	}
	if value == allBits {
		s.full |= bit
	}
	if s.any == s.full && s.isDense() {
		s.partial = nil
	}
}

func (s *byteSet) addToWord(i int, bytes uint64) {
	if bit := uint64(1) << (i % pageWords); s.isDense() && s.any&^s.full&bit != 0 && s.partial[i]|bytes != allBits {
		s.partial[i] |= bytes
		return
	}
	s.setWord(i, s.word(i)|bytes)
}

func (s *byteSet) add(other *byteSet) {
	changing := other.any &^ s.full
	whole := changing & other.full &^ s.any
	s.any, s.full = s.any|whole, s.full|whole
	for rest := changing &^ whole; rest != 0; rest &= rest - 1 {
		i := bits.TrailingZeros64(rest)
		s.setWord(i, s.word(i)|other.word(i))
	}
}

func (s *byteSet) remove(other *byteSet) {
	changing := other.any & s.any
	whole := changing & other.full & s.full
	s.any, s.full = s.any&^whole, s.full&^whole
	for rest := changing &^ whole; rest != 0; rest &= rest - 1 {
		i := bits.TrailingZeros64(rest)
		s.setWord(i, s.word(i)&^other.word(i))
	}
}

// firstShared returns the first byte that is in both sets, or -1.
func (s *byteSet) firstShared(other *byteSet) int {
	for rest := s.any & other.any; rest != 0; rest &= rest - 1 {
		i := bits.TrailingZeros64(rest)
		if both := s.word(i) & other.word(i); both != 0 {
			return i*wordBytes + bits.TrailingZeros64(both)
		}
	}
	return -1
}

// firstMissing returns the first byte of other that s lacks, or -1.
func (s *byteSet) firstMissing(other *byteSet) int {
	for rest := other.any &^ s.full; rest != 0; rest &= rest - 1 {
		i := bits.TrailingZeros64(rest)
		if lacking := other.word(i) &^ s.word(i); lacking != 0 {
			return i*wordBytes + bits.TrailingZeros64(lacking)
		}
	}
	return -1
}

// setBuilder collects ranges of a page, in any order, into a set.
type setBuilder struct {
	any, full uint64
	words     [pageWords]uint64 // zero, except for partial words
	built     byteSet
}

// add adds the bytes from lo up to hi, at least one.
func (b *setBuilder) add(lo, hi int) {
	first, last := lo/wordBytes, (hi-1)/wordBytes
	b.any |= bitRange(first, last+1)
	if first == last {
		b.words[first] |= bitRange(lo%wordBytes, hi-first*wordBytes)
		return
	}
	b.words[first] |= allBits << (lo % wordBytes)
	b.words[last] |= bitRange(0, hi-last*wordBytes)
	b.full |= bitRange(first+1, last)
}

// addInWord is add for n bytes that lie in one word, and do not fill it.
func (b *setBuilder) addInWord(lo, n uint) {
	word := lo / wordBytes % pageWords
	b.any |= 1 << word
	b.words[word] |= (1<<(n%64) - 1) << (lo % wordBytes)
}

// take empties the builder. The set is valid until the next call.
func (b *setBuilder) take() *byteSet {
	s := &b.built
	s.any, s.full, s.partial = b.any, b.full, s.partial[:0]
	for rest := b.any &^ b.full; rest != 0; rest &= rest - 1 {
		if i := bits.TrailingZeros64(rest); b.words[i] == allBits {
			s.full |= 1 << i
		} else {
			s.partial = append(s.partial, b.words[i])
		}
	}
	clear(b.words[bits.TrailingZeros64(b.any):bits.Len64(b.any)])
	b.any, b.full = 0, 0
	return s
}

// rangeOf returns the bytes from lo up to hi, at least one. It stores up to two words in buf.
func rangeOf(lo, hi int, buf []uint64) byteSet {
	first, last := lo/wordBytes, (hi-1)/wordBytes
	head, tail := allBits<<(lo%wordBytes), bitRange(0, hi-last*wordBytes)
	full := bitRange(first, last+1)
	if first == last {
		head, tail = head&tail, allBits
	}
	if head != allBits {
		full, buf = full&^(1<<first), append(buf, head)
	}
	if tail != allBits {
		full, buf = full&^(1<<last), append(buf, tail)
	}
	return byteSet{bitRange(first, last+1), full, buf}
}
