package strict

// batch collects accesses of one kind to one page, so that they take its lock once.
type batch struct {
	memory        *memory
	page          int64
	access        Access
	mustBeWritten bool
	bytes         setBuilder
}

func (b *batch) matches(m *memory, a Access, offset int64) bool {
	return b.memory == m && b.page == int64(uint64(offset)/pageBytes) && b.access == a
}

func (b *batch) discard() {
	if b.memory != nil {
		b.memory = nil
		b.bytes.take()
	}
}

// addToBatch adds a range of bytes to the open batch, which it flushes first if that is for another
// page or access.
func (g *GroupChecker) addToBatch(m *memory, a Access, mustBeWritten bool, offset, size int64) *Finding {
	for b := &g.batch; size > 0; {
		page, lo := int64(uint64(offset)/pageBytes), int64(uint64(offset)%pageBytes)
		if !b.matches(m, a, offset) {
			if found := g.Flush(); found != nil {
				return found
			}
			b.memory, b.page, b.access, b.mustBeWritten = m, page, a, mustBeWritten
		}
		n := min(size, pageBytes-lo)
		b.bytes.add(int(lo), int(lo+n))
		offset, size = offset+n, size-n
	}
	return nil
}

// Flush completes the checks of the accesses so far. Call it before using the values that were read.
func (g *GroupChecker) Flush() *Finding { return g.flush(&g.batch) }

func (g *GroupChecker) flush(b *batch) *Finding {
	m := b.memory
	if m == nil {
		return nil
	}
	b.memory = nil
	if found := m.access(g.command, b.access, b.page, b.bytes.take(), b.mustBeWritten); found != nil {
		return g.explain(m, b.access, -1, found)
	}
	return nil
}

// lazyBatches is how many pages a core collects small reads for at once.
const lazyBatches = 1024

// lazyBatch collects reads from a part of a read-only view that is known to be written. They can only
// race with other streams, so their check may wait for the launch's end.
type lazyBatch struct {
	view *View
	batch
}

func (b *lazyBatch) matches(v *View, a Access, page int64) bool {
	return b != nil && b.view == v && b.page == page && b.access == a
}

// lazyIndex hashes a read to its lazy batch. It spreads out pages that are a power of two apart, and
// the lines and views that read them.
func lazyIndex(v *View, line int32, page int64) uint64 {
	return uint64(page+page/lazyBatches+397*int64(line)+211*int64(v.number)) % lazyBatches
}

func (g *GroupChecker) lazySlot(v *View, line int32, page int64) *lazyBatch {
	return g.lazy[lazyIndex(v, line, page)]
}

// read records a read of a read-only view.
func (g *GroupChecker) read(v *View, op Op, offset, size int64) *Finding {
	a := op.Access
	page, lo := int64(uint64(offset)/pageBytes), int(uint64(offset)%pageBytes)
	if size > wordBytes || lo+int(size) > pageBytes {
		return g.addToBatch(v.memory, a, op.MustBeWritten, offset, size)
	}
	if b := g.lazySlot(v, a.Line, page); !b.matches(v, a, page) {
		start := page * pageBytes
		if !v.memory.isWritten(page, max(v.ByteOffset(0)-start, 0), min(v.ByteOffset(v.len)-start, pageBytes)) {
			return g.addToBatch(v.memory, a, op.MustBeWritten, offset, size)
		}
		if b == nil {
			b = new(lazyBatch)
			g.lazy[lazyIndex(v, a.Line, page)] = b
		}
		if b.view == nil {
			g.lazyInUse = append(g.lazyInUse, b)
		} else if found := g.flush(&b.batch); found != nil {
			return found
		}
		b.view, b.memory, b.page, b.access = v, v.memory, page, a
	}
	g.lazySlot(v, a.Line, page).bytes.add(lo, lo+int(size))
	return nil
}

// Finish completes the checks of a launch, after the core's last group.
func (g *GroupChecker) Finish() *Finding {
	for _, v := range g.views {
		if found := v.finishLog(); found != nil {
			return found
		}
	}
	for _, b := range g.lazyInUse {
		if found := g.flush(&b.batch); found != nil {
			return found
		}
	}
	return nil
}
