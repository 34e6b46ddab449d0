package accel

import (
	"github.com/accelkit/accelkit/accel/driver"
)

// Op is how a reduction combines elements. [Info] lists those that a device has for each type.
type Op = driver.Op

// Integers wrap, and a NaN wins a minimum or a maximum. An average is the sum divided
// by the number of ranks, toward zero for integers, and is right even if the sum does not fit the type.
const (
	Sum  = driver.Sum
	Prod = driver.Prod
	Min  = driver.Min
	Max  = driver.Max
	Avg  = driver.Avg
)

func runCollective[T Element](op opLabel, s *Stream, comm *Comm, dst, src *Buffer[T], coll collective) error {
	coll.elem, coll.dst, coll.src = typeOf[T](), dst.view(), src.view()
	return comm.run(op, s, &coll)
}

// Broadcast queues copying root's src to every rank's dst. On root the two may be
// the same buffer; elsewhere src is ignored, and may be nil.
func Broadcast[T Element](s *Stream, c *Comm, dst, src *Buffer[T], root int) error {
	return runCollective(newOp("broadcast"), s, c, dst, src, collective{kind: driver.Broadcast, root: root})
}

// Reduce queues combining every rank's src into root's dst. On root the two may
// be the same buffer; elsewhere dst is ignored, and may be nil.
func Reduce[T Element](s *Stream, c *Comm, dst, src *Buffer[T], op Op, root int) error {
	return runCollective(newOp("reduce"), s, c, dst, src, collective{kind: driver.Reduce, operator: op, root: root})
}

// AllReduce queues combining every rank's src into every rank's dst, which may be
// the same buffer. All ranks get the same bits.
func AllReduce[T Element](s *Stream, c *Comm, dst, src *Buffer[T], op Op) error {
	return runCollective(newOp("all-reduce"), s, c, dst, src, collective{kind: driver.AllReduce, operator: op})
}

// AllGather queues putting every rank's src, in rank order, into every rank's dst.
// src may be this rank's share of dst.
func AllGather[T Element](s *Stream, c *Comm, dst, src *Buffer[T]) error {
	return runCollective(newOp("all-gather"), s, c, dst, src, collective{kind: driver.AllGather})
}

// AllGatherV is AllGather where rank r's src has counts[r] elements.
func AllGatherV[T Element](s *Stream, c *Comm, dst, src *Buffer[T], counts []int) error {
	return runCollective(newOp("all-gather-v"), s, c, dst, src, collective{kind: driver.AllGatherV, counts: [][]int{counts}})
}

// ReduceScatter queues combining every rank's src, and putting an equal share of
// the result, in rank order, into each rank's dst. dst may be this rank's share of src.
func ReduceScatter[T Element](s *Stream, c *Comm, dst, src *Buffer[T], op Op) error {
	return runCollective(newOp("reduce-scatter"), s, c, dst, src, collective{kind: driver.ReduceScatter, operator: op})
}

// ReduceScatterV is ReduceScatter where rank r's dst has counts[r] elements.
func ReduceScatterV[T Element](s *Stream, c *Comm, dst, src *Buffer[T], counts []int, op Op) error {
	return runCollective(newOp("reduce-scatter-v"), s, c, dst, src, collective{kind: driver.ReduceScatterV, operator: op, counts: [][]int{counts}})
}

// Scatter queues putting an equal share of root's src, in rank order, into each
// rank's dst. On root dst may be its share of src; elsewhere src is ignored, and may be nil.
func Scatter[T Element](s *Stream, c *Comm, dst, src *Buffer[T], root int) error {
	return runCollective(newOp("scatter"), s, c, dst, src, collective{kind: driver.Scatter, root: root})
}

// Gather queues putting every rank's src, in rank order, into root's dst. On root
// src may be its share of dst; elsewhere dst is ignored, and may be nil.
func Gather[T Element](s *Stream, c *Comm, dst, src *Buffer[T], root int) error {
	return runCollective(newOp("gather"), s, c, dst, src, collective{kind: driver.Gather, root: root})
}

// AllToAll queues sending share r of src to rank r, and receiving share r of dst
// from it. dst and src may be the same buffer, if they are on every rank.
func AllToAll[T Element](s *Stream, c *Comm, dst, src *Buffer[T]) error {
	return runCollective(newOp("all-to-all"), s, c, dst, src, collective{kind: driver.AllToAll})
}

// AllToAllV is AllToAll that receives dstCounts[r] elements from rank r, and sends
// it srcCounts[r]. In place, the two must be equal.
func AllToAllV[T Element](s *Stream, c *Comm, dst, src *Buffer[T], dstCounts, srcCounts []int) error {
	return runCollective(newOp("all-to-all-v"), s, c, dst, src, collective{kind: driver.AllToAllV, counts: [][]int{srcCounts, dstCounts}})
}

// AllToAllVC is AllToAllV where every rank passes all the counts: one rank sends
// counts[from][to] elements to another.
func AllToAllVC[T Element](s *Stream, c *Comm, dst, src *Buffer[T], counts [][]int) error {
	return runCollective(newOp("all-to-all-vc"), s, c, dst, src, collective{kind: driver.AllToAllVC, counts: counts})
}

// Barrier blocks the stream until every rank's stream has reached its Barrier.
func Barrier(s *Stream, c *Comm) error {
	return c.run(newOp("barrier"), s, &collective{kind: driver.Barrier, elem: driver.Uint8})
}

// Send queues sending src to a rank. Sends and receives between two ranks pair up
// in order, and must agree in type and length. A send may block its stream until
// it is received, so ranks that send to each other need [Exchange].
func Send[T Element](s *Stream, c *Comm, src *Buffer[T], to int) error {
	return c.run(newOp("send"), s, &collective{kind: driver.Exchange, transfers: []Transfer{SendTo(src, to)}})
}

// Recv queues receiving dst from a rank. See [Send].
func Recv[T Element](s *Stream, c *Comm, dst *Buffer[T], from int) error {
	return c.run(newOp("receive"), s, &collective{kind: driver.Exchange, transfers: []Transfer{RecvFrom(dst, from)}})
}

// Transfer is a send or a receive in an [Exchange].
type Transfer struct {
	buffer  *view
	peer    int
	receive bool
}

// SendTo is the Transfer that does what [Send] does.
func SendTo[T Element](src *Buffer[T], rank int) Transfer { return Transfer{src.view(), rank, false} }

// RecvFrom is the Transfer that does what [Recv] does.
func RecvFrom[T Element](dst *Buffer[T], rank int) Transfer { return Transfer{dst.view(), rank, true} }

// Exchange queues sends and receives that proceed together. Only the ranks that
// they name take part. A rank may send to itself, if it also receives that.
// Nothing that is received may overlap another of the buffers.
func Exchange(s *Stream, c *Comm, transfers ...Transfer) error {
	return c.run(newOp("exchange"), s, &collective{kind: driver.Exchange, transfers: transfers})
}
