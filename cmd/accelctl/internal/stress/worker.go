package stress

import (
	"fmt"
	"math/rand/v2"

	"github.com/accelkit/accelkit/accel"
)

// worker is one stream and its sequence of steps, which depends only on the seed.
type worker struct {
	device  *device
	name    string
	random  *rand.Rand
	scale   *scale
	kernels map[string]*accel.Kernel
	kinds   []stepKind
	steps   int

	stream, side *accel.Stream
	tiles        []tile
	// These are each the size of a tile.
	stage   *buffer
	pinned  *accel.HostBuffer[uint32]
	scratch []uint32
}

// tile is a piece of the memory under test.
type tile struct {
	*buffer
	offset   int64
	expected content // nil until it is first written
}

// step checks that the next tile still has its data, overwrites it, and checks the new data. It reports whether all went well.
func (w *worker) step() bool {
	d, t := w.device, &w.tiles[w.steps%len(w.tiles)]
	k := w.kinds[w.random.IntN(len(w.kinds))]
	if w.steps < len(w.kinds) {
		k = w.kinds[w.steps]
	}
	w.steps++
	name, fresh := fmt.Sprintf("step %d of %s", w.steps, w.name), t.expected == nil
	verify := func() error { return d.verify(d.ctx, w.stream, t.buffer, t.offset, t.expected, w.scratch) }
	if !fresh && !d.do(name+" (data at rest)", w.stream, verify) {
		return false
	}
	return d.do(name+" ("+k.name+")", w.stream, func() (err error) {
		if t.expected, err = k.write(w, t.buffer, w.random.Uint32()); err == nil {
			err = verify()
		}
		if err == nil {
			d.update(func(r *Result) {
				if r.Steps++; fresh {
					r.CoveredBytes += int64(t.Len()) * wordBytes
				}
			})
		}
		return err
	})
}
