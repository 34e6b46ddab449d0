package strict

import (
	"math"
	"slices"
	"sync"
)

// Recording a read in its page costs several cache misses, which is far more than a scattered read
// itself. But a read of written memory, by a launch that comes after every write to it so far, can
// race only with a write that is still to run. Such reads are appended to a log instead, and reach
// their pages only if a command that may write begins and is not ordered after them.

const (
	// loggedPerPage and maxLogged bound the reads of a view that a core logs in one launch. With more,
	// the batches of each page are as cheap.
	loggedPerPage = 16
	maxLogged     = 1 << 20
	// maxLogChains is how many launches with no order between them can log reads of one memory.
	maxLogChains = 16
	// entryWeight is about the size of a log entry with its command, in reads.
	entryWeight = 32
)

// readLog is the reads of one allocation that its pages do not have.
type readLog struct {
	mu sync.Mutex
	// Each command that may write, and has begun, is in writers or precedes one that is. keptWriters is
	// its length when it was last pruned.
	writers     []*Command
	keptWriters int
	// chains are lists of entries, each ordered before the next.
	chains []logChain
}

type logChain struct {
	entries []logEntry
	// weight is the size of the entries in reads, and keptWeight that after the last compaction.
	weight, keptWeight int
}

// logEntry is one core's reads of a view in one launch. Its elements have 1<<shift bytes.
type logEntry struct {
	command *Command
	shift   uint
	reads   []loggedRead
}

func (e *logEntry) weight() int { return len(e.reads) + entryWeight }

// loggedRead is a read of n elements of the memory, by a line of a kernel.
type loggedRead struct {
	first   uint32
	n, line uint16
}

// startLog lets a read-only view log its reads, if that is sound.
func (v *View) startLog(u *use) {
	g, m := v.checker, v.memory
	if u.symmetric || m.size>>v.shift > math.MaxUint32 || len(g.command.Lines) > math.MaxUint16 || v.len<<v.shift <= pageBytes {
		return
	}
	m.log.mu.Lock()
	defer m.log.mu.Unlock()
	if m.log.followsWriters(g.command) {
		v.logRoom = int(min(loggedPerPage*(v.len<<v.shift/pageBytes+1), maxLogged))
		if last := len(g.spareLogs) - 1; last >= 0 {
			v.log, g.spareLogs = g.spareLogs[last], g.spareLogs[:last]
		}
	}
}

// logRead logs a read of n elements from the memory's element first on, or returns false.
func (v *View) logRead(line int32, first uint64, n int) bool {
	shift := v.shift % 8
	if len(v.log) >= v.logRoom || n<<shift > pageBytes ||
		!v.memory.isPageWritten(first<<shift/pageBytes) || !v.memory.isPageWritten((first+uint64(n-1))<<shift/pageBytes) {
		return false
	}
	if last := len(v.log) - 1; last >= 0 {
		if r := &v.log[last]; uint64(r.first)+uint64(r.n) == first && r.line == uint16(line) && int(r.n)+n <= math.MaxUint16 {
			r.n += uint16(n)
			return true
		}
	}
	v.log = append(v.log, loggedRead{uint32(first), uint16(n), uint16(line)})
	return true
}

// finishLog adds the view's reads to its memory's log, or else checks them against the pages.
func (v *View) finishLog() *Finding {
	g, m := v.checker, v.memory
	if len(v.log) == 0 || m.log.add(m, logEntry{g.command, v.shift, v.log}) {
		return nil
	}
	for _, r := range v.log {
		if found := g.addToBatch(m, Access{int32(r.line), Read}, false, int64(r.first)<<v.shift, int64(r.n)<<v.shift); found != nil {
			return found
		}
	}
	return g.Flush()
}

// followsWriters reports whether c comes after every command that may have written. The log is locked.
func (l *readLog) followsWriters(c *Command) bool {
	for _, w := range slices.Backward(l.writers) {
		if !w.precedesLocally(c) {
			return false
		}
	}
	if len(l.writers) > maxLogChains {
		l.writers, l.keptWriters = []*Command{c}, 1 // it stands for them all
	}
	return true
}

// add appends a copy of an entry, and reports whether it could.
func (l *readLog) add(m *memory, e logEntry) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.followsWriters(e.command) {
		return false
	}
	l.dropSettled(e.command.stream.tracker.settled(m))
	i := slices.IndexFunc(l.chains, func(ch logChain) bool { return ch.entries[len(ch.entries)-1].command.precedesLocally(e.command) })
	if i < 0 {
		if i = len(l.chains); i == maxLogChains {
			return false
		}
		l.chains = append(l.chains, logChain{})
	}
	ch := &l.chains[i]
	e.reads = slices.Clone(e.reads)
	ch.entries, ch.weight = append(ch.entries, e), ch.weight+e.weight()
	// A compaction takes a bit for each element, so it waits until the log is several times that size.
	if elements := int(m.size >> e.shift); ch.weight > 2*ch.keptWeight+elements/8+entryWeight {
		ch.compact(elements, e.shift)
	}
	return true
}

// dropSettled drops the entries that the program saw end before a timestamp.
func (l *readLog) dropSettled(settled uint64) {
	for i := range l.chains {
		ch := &l.chains[i]
		for len(ch.entries) > 0 && ch.entries[0].command.observedBefore(settled) {
			ch.weight -= ch.entries[0].weight()
			ch.entries[0], ch.entries = logEntry{}, ch.entries[1:]
		}
	}
	l.dropEmptyChains()
}

func (l *readLog) dropEmptyChains() {
	l.chains = slices.DeleteFunc(l.chains, func(ch logChain) bool { return len(ch.entries) == 0 })
}

// compact drops the reads whose elements are all read again later in the chain.
func (ch *logChain) compact(elements int, shift uint) {
	later := make([]uint64, elements/64+1)
	isRepeated := func(r loggedRead) bool {
		var fresh uint64
		for at, end := int(r.first), int(r.first)+int(r.n); at < end; at = at/64*64 + 64 {
			bits := bitRange(at%64, min(64, end-at/64*64))
			fresh |= bits &^ later[at/64]
			later[at/64] |= bits
		}
		return fresh == 0
	}
	ch.weight = 0
	for i := len(ch.entries) - 1; i >= 0; i-- {
		e := &ch.entries[i]
		if e.shift == shift {
			if e.reads = slices.DeleteFunc(e.reads, isRepeated); len(e.reads) < cap(e.reads)/2 {
				e.reads = slices.Clone(e.reads)
			}
		}
		if len(e.reads) > 0 {
			ch.weight += e.weight()
		}
	}
	ch.entries = slices.DeleteFunc(ch.entries, func(e logEntry) bool { return len(e.reads) == 0 })
	ch.keptWeight = ch.weight
}

// beginWriter readies the memory for a command that may write it: the logged reads that do not come
// before the command move to their pages.
func (m *memory) beginWriter(c *Command) {
	l := &m.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.writers) >= 2*l.keptWriters {
		l.writers = slices.DeleteFunc(l.writers, func(w *Command) bool { return w.precedesLocally(c) })
		l.keptWriters = len(l.writers)
	}
	l.writers = append(l.writers, c)

	for i := range l.chains {
		ch := &l.chains[i]
		ordered := len(ch.entries)
		for ordered > 0 && !ch.entries[ordered-1].command.precedes(c) {
			ordered--
		}
		for _, e := range ch.entries[ordered:] {
			ch.weight -= e.weight()
			for _, r := range e.reads {
				m.record(e.command, Access{int32(r.line), Read}, int64(r.first)<<e.shift, int64(r.n)<<e.shift)
			}
		}
		ch.entries = slices.Delete(ch.entries, ordered, len(ch.entries))
	}
	l.dropEmptyChains()
}

// record adds an access to the pages without checking it.
func (m *memory) record(c *Command, a Access, offset, size int64) {
	var ends [2]uint64
	for end := offset + size; offset < end; offset = (offset/pageBytes + 1) * pageBytes {
		number := offset / pageBytes
		bytes, p := rangeOf(int(offset%pageBytes), int(min(pageBytes, end-number*pageBytes)), ends[:0]), m.page(number)
		p.mu.Lock()
		p.fastPath = fastPath{}
		if i := slices.IndexFunc(p.records, func(r record) bool { return r.command == c && r.access == a }); i >= 0 {
			p.records[i].bytes.add(&bytes)
		} else {
			p.addRecord(c, a, &bytes)
		}
		p.mu.Unlock()
	}
}
