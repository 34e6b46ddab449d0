package verify

import (
	"iter"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/ranks"
	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// everyInput, as an expectation's source, stands for the reduction over all ranks.
const everyInput = -1

// expectation is a range of an output, and what it must contain. Buffers are indices in layout.buffers.
type expectation struct {
	buffer       int
	offset, size int64
	source       int
	from         int64 // offset in the source
}

// roots returns the ranks that may be the root. A result that is right for any of them is accepted.
func (l *layout) roots() []int {
	if !l.p.AnyRoot || !l.p.Operation.Kind.Rooted() {
		return []int{l.p.Operation.Root}
	}
	return ranks.All(len(l.p.Plans))
}

// expectations yields what the outputs must contain. It is the checker's definition of each operation.
func (l *layout) expectations(root int) iter.Seq[expectation] {
	return func(yield func(expectation) bool) {
		n, more := len(l.p.Plans), true
		emit := func(w expectation) { more = more && (w.size == 0 || yield(w)) }
		input := func(rank int) int { return bufferIndex(rank, schedule.Input) }
		sent := make([]int64, n)

		for rank := 0; rank < n && more; rank++ {
			out := bufferIndex(rank, schedule.Output)
			size := l.buffers[out].size
			switch kind := l.p.Operation.Kind; kind {
			case driver.Broadcast:
				emit(expectation{out, 0, size, input(root), 0})
			case driver.Scatter:
				emit(expectation{out, 0, size, input(root), l.starts[rank]})
			case driver.AllReduce, driver.Reduce:
				if kind == driver.AllReduce || rank == root {
					emit(expectation{out, 0, size, everyInput, 0})
				}
			case driver.ReduceScatter, driver.ReduceScatterV:
				emit(expectation{out, 0, size, everyInput, l.starts[rank]})
			case driver.AllGather, driver.AllGatherV, driver.Gather:
				for peer := 0; peer < n && (kind != driver.Gather || rank == root); peer++ {
					emit(expectation{out, l.starts[peer], l.starts[peer+1] - l.starts[peer], input(peer), 0})
				}
			case driver.AllToAll, driver.AllToAllV, driver.AllToAllVC:
				var received int64
				for peer := range n {
					sentBytes := l.bytesSent(peer, rank)
					emit(expectation{out, received, sentBytes, input(peer), sent[peer]})
					received += sentBytes
					sent[peer] += sentBytes
				}
			}
		}
		for i := 3 * n; i < len(l.buffers); i++ {
			if b := l.buffers[i]; b.name.Buffer == schedule.Output {
				emit(expectation{i, 0, b.size, l.transfers[partner(b.name)], 0})
			}
		}
	}
}
