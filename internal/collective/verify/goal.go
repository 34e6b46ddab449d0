package verify

import (
	"iter"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/ranks"
	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// everyInput, as a want's source, is the reduction over all ranks.
const everyInput = -1

// want is a range of an output and what it must hold. Buffers are indices in layout.buffers.
type want struct {
	buffer       int
	offset, size int64
	source       int
	from         int64 // offset in the source
}

// roots returns the roots for which a right result would do.
func (l *layout) roots() []int {
	if !l.p.AnyRoot || !l.p.Operation.Kind.Rooted() {
		return []int{l.p.Operation.Root}
	}
	return ranks.All(len(l.p.Plans))
}

// wants is the definition of each operation.
func (l *layout) wants(root int) iter.Seq[want] {
	return func(yield func(want) bool) {
		n, more := len(l.p.Plans), true
		emit := func(w want) { more = more && (w.size == 0 || yield(w)) }
		input := func(rank int) int { return bufferIndex(rank, schedule.Input) }
		sent := make([]int64, n)

		for rank := 0; rank < n && more; rank++ {
			out := bufferIndex(rank, schedule.Output)
			size := l.buffers[out].size
			switch kind := l.p.Operation.Kind; kind {
			case driver.Broadcast:
				emit(want{out, 0, size, input(root), 0})
			case driver.Scatter:
				emit(want{out, 0, size, input(root), l.starts[rank]})
			case driver.AllReduce, driver.Reduce:
				if kind == driver.AllReduce || rank == root {
					emit(want{out, 0, size, everyInput, 0})
				}
			case driver.ReduceScatter, driver.ReduceScatterV:
				emit(want{out, 0, size, everyInput, l.starts[rank]})
			case driver.AllGather, driver.AllGatherV, driver.Gather:
				for peer := 0; peer < n && (kind != driver.Gather || rank == root); peer++ {
					emit(want{out, l.starts[peer], l.starts[peer+1] - l.starts[peer], input(peer), 0})
				}
			case driver.AllToAll, driver.AllToAllV, driver.AllToAllVC:
				var received int64
				for peer := range n {
					parcel := l.parcel(peer, rank)
					emit(want{out, received, parcel, input(peer), sent[peer]})
					received += parcel
					sent[peer] += parcel
				}
			}
		}
		for i := 3 * n; i < len(l.buffers); i++ {
			if b := l.buffers[i]; b.name.Buffer == schedule.Output {
				emit(want{i, 0, b.size, l.transfers[partner(b.name)], 0})
			}
		}
	}
}
