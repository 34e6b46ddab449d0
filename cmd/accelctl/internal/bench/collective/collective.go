package collective

import (
	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/driver"
)

// collective describes the buffers and the expected result of one operation. Its size is that of its larger buffer.
type collective struct {
	kind            driver.CollectiveKind
	reduces, rooted bool
	// A wide buffer has a share for every rank. Any other has a single share.
	wideSrc, wideDst bool
	// rootOnly means that only the root gets a result.
	rootOnly bool
	// neverInPlace means that the source and the destination must be separate buffers.
	neverInPlace bool
	// busFactor turns algbw into busbw, which compares with the speed of a link whatever n is.
	busFactor func(n float64) float64
	// origin says which rank's source an element of the result comes from, and
	// which of its elements. A reduction takes that element of every rank.
	origin func(p rankInfo, i int) (rank, element int)
}

// rankInfo is what a rank must know to take part in one operation.
type rankInfo struct {
	rank, size, root int
	// share is in elements.
	share int
}

func whole(float64) float64                     { return 1 }
func others(n float64) float64                  { return (n - 1) / n }
func twoWays(n float64) float64                 { return 2 * others(n) }
func fromRoot(p rankInfo, i int) (int, int)     { return p.root, i }
func fromOwnShare(p rankInfo, i int) (int, int) { return p.root, p.rank*p.share + i }
func fromEach(p rankInfo, i int) (int, int)     { return i / p.share, i % p.share }

var collectives = map[string]collective{
	"allreduce":     {kind: driver.AllReduce, reduces: true, busFactor: twoWays, origin: fromRoot},
	"reduce":        {kind: driver.Reduce, reduces: true, rooted: true, rootOnly: true, busFactor: whole, origin: fromRoot},
	"broadcast":     {kind: driver.Broadcast, rooted: true, busFactor: whole, origin: fromRoot},
	"allgather":     {kind: driver.AllGather, wideDst: true, busFactor: others, origin: fromEach},
	"gather":        {kind: driver.Gather, rooted: true, rootOnly: true, wideDst: true, busFactor: others, origin: fromEach},
	"reducescatter": {kind: driver.ReduceScatter, reduces: true, wideSrc: true, busFactor: others, origin: fromOwnShare},
	"scatter":       {kind: driver.Scatter, rooted: true, wideSrc: true, busFactor: others, origin: fromOwnShare},
	"alltoall": {
		kind: driver.AllToAll, wideSrc: true, wideDst: true, busFactor: others,
		origin: func(p rankInfo, i int) (int, int) { return i / p.share, p.rank*p.share + i%p.share },
	},
	// Each rank sends to the next, round a ring.
	"sendrecv": {
		kind: driver.Exchange, neverInPlace: true, busFactor: whole,
		origin: func(p rankInfo, i int) (int, int) { return p.previous(), i },
	},
}

func (p rankInfo) previous() int { return (p.rank + p.size - 1) % p.size }

// shares returns how many shares the larger buffer has.
func (c collective) shares(ranks int) int {
	if c.wideSrc || c.wideDst {
		return ranks
	}
	return 1
}

// share returns how many elements one share has at a size. As in nccl-tests, a rank's share is a multiple of 16 bytes.
func (c collective) share(size, elementBytes int64, ranks int) int {
	if c.wideSrc || c.wideDst {
		size = size / int64(ranks) &^ 15
	}
	return int(size / elementBytes)
}

// views returns the operation's buffers, cut from two that are large enough.
func views[T accel.Element](c collective, p rankInfo, inPlace bool, a, b *accel.Buffer[T]) (dst, src *accel.Buffer[T]) {
	shares := c.shares(p.size)
	cut := func(buffer *accel.Buffer[T], wide bool) *accel.Buffer[T] {
		if wide || shares == 1 {
			return buffer.Slice(0, shares*p.share)
		}
		return buffer.Slice(p.rank*p.share, (p.rank+1)*p.share)
	}
	if inPlace {
		b = a
	}
	return cut(a, c.wideDst), cut(b, c.wideSrc)
}

// queue enqueues the operation on a stream.
func queue[T accel.Element](c collective, p rankInfo, s *accel.Stream, comm *accel.Comm, dst, src *accel.Buffer[T], op accel.Op) error {
	switch c.kind {
	case driver.AllReduce:
		return accel.AllReduce(s, comm, dst, src, op)
	case driver.Reduce:
		return accel.Reduce(s, comm, dst, src, op, p.root)
	case driver.Broadcast:
		return accel.Broadcast(s, comm, dst, src, p.root)
	case driver.AllGather:
		return accel.AllGather(s, comm, dst, src)
	case driver.Gather:
		return accel.Gather(s, comm, dst, src, p.root)
	case driver.ReduceScatter:
		return accel.ReduceScatter(s, comm, dst, src, op)
	case driver.Scatter:
		return accel.Scatter(s, comm, dst, src, p.root)
	case driver.AllToAll:
		return accel.AllToAll(s, comm, dst, src)
	default:
		return accel.Exchange(s, comm, accel.SendTo(src, (p.rank+1)%p.size), accel.RecvFrom(dst, p.previous()))
	}
}
