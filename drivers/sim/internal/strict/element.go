package strict

// This file is the fast path for a kernel's scattered accesses, which reach a page one element at a
// time.

// fastPath caches a record that nothing else in its page can conflict with, so that the same line may
// add to it without checking the other records. Any other change to the page resets it.
type fastPath struct {
	command *Command
	access  Access
	// words are those of the record's set, which is dense. One that reads 0 may in fact be full.
	words *[pageWords]uint64
}

// accessElement is [memory.access] for an element of a page that the same line has accessed before.
// If the line is new to the page, or anything conflicts, it does nothing and returns false.
func (m *memory) accessElement(c *Command, a Access, offset uint64, size uint) bool {
	p, word := m.page(int64(offset/pageBytes)), offset%pageBytes/wordBytes
	bytes := (uint64(1)<<(size%64) - 1) << (offset % wordBytes)
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := &p.fastPath; s.command == c && s.access == a {
		// A word that starts or stops being partial changes more of the set.
		if had := s.words[word]; had != 0 && had|bytes != allBits && (had&bytes == 0 || a.Kind != Write) {
			s.words[word] = had | bytes
			return true
		}
	}
	return m.accessWord(c, a, offset/pageBytes, int(word), bytes)
}

// accessWord is accessElement without the cached record. To save cache misses it does not read the
// bytes of records that come before c, and leaves it to [page.prune] to drop them.
func (m *memory) accessWord(c *Command, a Access, number uint64, word int, bytes uint64) bool {
	p := m.page(int64(number))
	var own *record
	alone := true
	for i := range p.records {
		r := &p.records[i]
		isOwn := r.command == c && r.access == a
		if isOwn {
			own = r
		}
		if a.Kind.conflicts(r.access.Kind) && (r.command == c || !r.command.precedes(c)) {
			if alone = alone && isOwn; r.bytes.word(word)&bytes != 0 {
				return false
			}
		}
	}
	if own == nil {
		return false
	}
	if p.archive != nil {
		here, anywhere := p.archive.mayRace(c, a, word, bytes)
		if alone = alone && !anywhere; here {
			return false
		}
	}
	own.bytes.addToWord(word, bytes)
	if !own.needsPruning {
		own.needsPruning = true
		c.pruneLater(p)
	}
	switch p.fastPath = (fastPath{}); {
	case a.Kind != Read && !m.isPageWritten(number):
		p.written.addToWord(word, bytes)
		m.updateWritten(p, number)
	case alone && own.bytes.isDense():
		p.fastPath = fastPath{c, a, (*[pageWords]uint64)(own.bytes.partial)}
	}
	return true
}

// prune drops the accesses that those of c, which is about to end, subsume.
func (p *page) prune(c *Command) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fastPath = fastPath{}
	for i := range p.records {
		own := &p.records[i]
		if own.command != c || !own.needsPruning {
			continue
		}
		own.needsPruning = false
		for j := range p.records {
			if r := &p.records[j]; r.command != c && own.access.subsumes(r.access) && r.command.precedes(c) {
				r.bytes.remove(&own.bytes)
			}
		}
	}
	p.dropEmptyRecords()
}
