package shadow

import "sync"

// tileTable finds a group's tiles of device memory. Unlike a map, it is emptied
// in time proportional to what it holds, and keeps the tiles for the next group.
type tileTable struct {
	slabs []*slab
	// n is how many tiles are in use.
	n       int
	buckets []*tile
}

const slabLen = 32

type slab [slabLen]tile

// spareSlabs lets launches share the room that a large group takes, and lets the collector have it back.
var spareSlabs = sync.Pool{New: func() any { return new(slab) }}

func (table *tileTable) at(i int) *tile { return &table.slabs[uint(i)/slabLen][uint(i)%slabLen] }

// bucket keeps the tiles of a page near each other, and scatters the pages.
func (table *tileTable) bucket(offset int64) **tile {
	const golden = 0x9e3779b97f4a7c15
	hash := uint64(offset)/pageBytes*golden>>32 + uint64(offset)%pageBytes/tileLen
	return &table.buckets[hash&uint64(len(table.buckets)-1)]
}

func (table *tileTable) find(m *memory, offset int64, size int) *tile {
	if 2*table.n >= len(table.buckets) {
		table.buckets = make([]*tile, max(256, 4*len(table.buckets)))
		for i := range table.n {
			table.link(table.at(i))
		}
	}
	for t := *table.bucket(offset); t != nil; t = t.next {
		if t.offset == offset && t.memory == m && t.size == size {
			return t
		}
	}
	if table.n == slabLen*len(table.slabs) {
		table.slabs = append(table.slabs, spareSlabs.Get().(*slab))
	}
	t := table.at(table.n)
	table.n++
	t.memory, t.offset, t.size = m, offset, size
	t.phase, t.touched, t.firsts = 0, [Write + 1]uint64{}, t.fewFirsts[:0]
	table.link(t)
	return t
}

func (table *tileTable) link(t *tile) {
	bucket := table.bucket(t.offset)
	t.next, *bucket = *bucket, t
}

func (table *tileTable) clear() {
	for i := range table.n {
		t := table.at(i)
		*table.bucket(t.offset), t.memory, t.next = nil, nil, nil
	}
	table.n = 0
}

// release empties the table, and gives up the room that it would take to stay large.
func (table *tileTable) release() {
	const keptSlabs = 8
	if table.clear(); len(table.slabs) > keptSlabs {
		for _, s := range table.slabs {
			spareSlabs.Put(s)
		}
		*table = tileTable{}
	}
}
