package shadow

import (
	"fmt"
	"math/bits"

	"github.com/accelkit/accelkit/accel/driver"
)

// Group checks the groups of a launch that one core runs, one after another.
//
// Barriers cut a group's life into phases, and its threads race when they conflict
// within one. That needs no lock. When the group ends, what it did to device memory
// goes to the memory's pages, where it meets other groups and other streams.
//
// Threads are numbered from 0 within the group.
type Group struct {
	command *Command
	views   []*View
	// phase counts barriers and groups, and start is its value when this group began.
	phase, start uint64
	table        tileTable
	batch        batch
}

// Finding is a bug in a kernel.
type Finding struct {
	// StreamRace is set for a race with another stream, and then nothing else is.
	StreamRace error

	View    *View
	Element int64
	Access  Access
	// Thread is who made the access, or -1 if that is not known.
	Thread int
	// Unwritten is set for a read of unwritten memory. Otherwise the access races
	// with Other, by OtherThread, which is -1 for a thread of another group.
	Unwritten   bool
	Other       Access
	OtherThread int
}

// Start prepares for the groups of a launch. With nil, it lets go of the last one.
func (g *Group) Start(c *Command) {
	const keptTiles = 4096
	if g.table.clear(); len(g.table.tiles) > keptTiles {
		g.table = tileTable{}
	}
	clear(g.views)
	g.command, g.views, g.batch = c, g.views[:0], batch{}
	g.phase++
	g.start = g.phase
}

// Barrier orders what the group's threads have done before what they do next.
func (g *Group) Barrier() { g.phase++ }

// End finishes a group, and makes ready for the next.
func (g *Group) End() *Finding {
	for _, t := range g.table.tiles[:g.table.n] {
		if found := g.publish(t); found != nil {
			return found
		}
	}
	g.table.clear()
	g.phase++
	g.start = g.phase
	return g.Flush()
}

// publish passes on each element of a tile once, under an access that conflicts
// with all that the group's own accesses to it do.
func (g *Group) publish(t *tile) *Finding {
	read, updated, written := t.touched[Read], t.touched[Atomic], t.touched[Write]
	for _, first := range t.firsts {
		var found *Finding
		switch first.Kind {
		case Write:
			found = g.publishElements(t, first.Access, first.elements)
		case Read:
			found = g.publishElements(t, first.Access, first.elements&^written&^updated)
		case Atomic:
			if found = g.publishElements(t, first.Access, first.elements&^written&^read); found == nil {
				found = g.publishElements(t, Access{first.Line, Write}, first.elements&^written&read)
			}
		}
		if found != nil {
			return found
		}
	}
	return nil
}

func (g *Group) publishElements(t *tile, a Access, elements uint64) *Finding {
	for elements != 0 {
		lo := bits.TrailingZeros64(elements)
		n := bits.TrailingZeros64(^(elements >> lo))
		if found := g.gather(t.memory, a, false, t.offset+int64(lo*t.size), int64(n*t.size)); found != nil {
			return found
		}
		elements &^= ones(lo, lo+n)
	}
	return nil
}

// batch is accesses of one kind to one page, so that they take its lock once.
type batch struct {
	memory        *memory
	page          int64
	access        Access
	mustBeWritten bool
	bytes         builder
}

func (g *Group) gather(m *memory, a Access, mustBeWritten bool, offset, size int64) *Finding {
	for b := &g.batch; size > 0; {
		page, lo := int64(uint64(offset)/pageBytes), int64(uint64(offset)%pageBytes)
		if b.page != page || b.memory != m || b.access != a {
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
func (g *Group) Flush() *Finding {
	b := &g.batch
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

// explain describes a conflict in device memory.
func (g *Group) explain(m *memory, a Access, thread int, found *conflict) *Finding {
	f := &Finding{Access: a, Thread: thread, Unwritten: found.other == nil, Other: found.access, OtherThread: -1}
	for _, v := range g.views {
		if element := found.offset>>v.shift - v.first; f.View == nil && v.memory == m && element >= 0 && element < v.len {
			f.View, f.Element = v, element
		}
	}
	if err := g.command.streamRace(m, a, fmt.Sprintf("%s[%d]", f.View.Name, f.Element), found); err != nil {
		return &Finding{StreamRace: err}
	}
	return f
}

// View is an array that a kernel accesses: an argument, or shared memory.
type View struct {
	Name  string
	group *Group
	len   int64

	shared []tile

	memory *memory
	// first is the place of element 0 in the memory, in elements of 1<<shift bytes.
	first    int64
	shift    uint
	readOnly bool
}

// Shared returns the view of an array of shared memory. It lasts as long as g.
func (g *Group) Shared(name string, length int) *View {
	return &View{Name: name, group: g, len: int64(length), shared: make([]tile, (length+tileLen-1)/tileLen)}
}

// Argument returns the view of a buffer argument of the launch, or nil if its memory
// is not checked. It is readOnly if the launch can write no part of it, by any
// argument. Its threads cannot race there, which makes it cheaper to check.
func (g *Group) Argument(name string, span driver.Span, elementSize int, readOnly bool) *View {
	m := g.command.memory(span.Memory)
	if m == nil {
		return nil
	}
	shift := uint(bits.TrailingZeros(uint(elementSize)))
	v := &View{Name: name, group: g, len: span.Size >> shift, memory: m, first: span.Offset >> shift, shift: shift, readOnly: readOnly}
	g.views = append(g.views, v)
	return v
}

// Op is an access that several threads make at once.
type Op struct {
	Access
	// MustBeWritten is set if it depends on what the memory held.
	MustBeWritten bool
}

// Stride checks n threads from thread on, which access element, element+step, and so on.
func (v *View) Stride(op Op, thread, n int, element, step int64) *Finding {
	switch step {
	case 1:
		return v.run(op, thread, n, element)
	case 0:
		n = min(n, 2) // Two threads stand for any number.
	}
	for i := range n {
		if found := v.run(op, thread+i, 1, element+int64(i)*step); found != nil {
			return found
		}
	}
	return nil
}

// Scatter checks the threads from thread on, which access base plus each of the indexes.
func (v *View) Scatter(op Op, thread int, base int64, indexes []int64) *Finding {
	for lo, hi := 0, 1; lo < len(indexes); lo, hi = hi, hi+1 {
		for hi < len(indexes) && indexes[hi] == indexes[hi-1]+1 {
			hi++
		}
		if found := v.run(op, thread+lo, hi-lo, base+indexes[lo]); found != nil {
			return found
		}
	}
	return nil
}

// run checks n neighbouring threads that access n neighbouring elements.
func (v *View) run(op Op, thread, n int, element int64) *Finding {
	g, at := v.group, uint64(v.first+element)
	if v.readOnly {
		return g.gather(v.memory, op.Access, true, int64(at<<v.shift), int64(n)<<v.shift)
	}
	for n > 0 {
		lo := int(at % tileLen)
		count := min(n, tileLen-lo)
		t, elements := v.tile(at/tileLen), ones(lo, lo+count)
		// Once two threads have made this kind of access, there is nothing left to learn.
		if op.Kind == Write || elements&^t.planes[2*op.Kind+1].elements != 0 {
			if found := v.check(t, op, elements, stampOf(op.Line, thread)-stamp(lo), int64(at)-int64(lo)); found != nil {
				return found
			}
		}
		thread, n, at = thread+count, n-count, at+uint64(count)
	}
	return nil
}

func (v *View) tile(number uint64) *tile {
	g := v.group
	var t *tile
	if v.memory == nil {
		t = &v.shared[number]
	} else {
		t = g.table.find(v.memory, int64(number*tileLen<<v.shift), 1<<v.shift)
	}
	if t.phase != g.phase {
		if t.phase < g.start {
			t.written = 0
		}
		t.phase = g.phase
		for i := range t.planes {
			t.planes[i].elements = 0
		}
	}
	return t
}

// check takes in an access to some elements of a tile, which starts at the element origin of the memory.
func (v *View) check(t *tile, op Op, elements uint64, first stamp, origin int64) *Finding {
	if i, theirs, by := t.race(op.Kind, elements, first); i >= 0 {
		return &Finding{View: v, Element: origin + int64(i) - v.first, Access: op.Access, Thread: (first + stamp(i)).thread(),
			Other: Access{by.line(), theirs}, OtherThread: by.thread()}
	}
	if op.MustBeWritten && elements&^t.written != 0 {
		if v.memory != nil {
			t.written |= v.memory.writtenElements(t.offset, t.size)
		}
		if i := bits.TrailingZeros64(elements &^ t.written); i < tileLen {
			thread := (first + stamp(i)).thread()
			if v.memory != nil {
				return v.group.explain(v.memory, op.Access, thread, &conflict{offset: t.offset + int64(i*t.size)})
			}
			return &Finding{View: v, Element: origin + int64(i), Access: op.Access, Thread: thread, Unwritten: true}
		}
	}
	t.add(op.Access, elements, first)
	return nil
}

// Place returns where an element lies in the view's memory. Views of one buffer may overlap.
func (v *View) Place(element int64) int64 { return (v.first + element) << v.shift }
