package fabric

import (
	"fmt"
	"strings"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/collective/ranks"
)

// signature is the parameters that all ranks of a collective must agree on. It is also the key of its
// plan.
type signature struct {
	kind      driver.CollectiveKind
	element   driver.Type
	op        driver.Op
	symmetric bool
	root      int32
	count     int64  // as in schedule.Operation
	digest    uint64 // of the counts that every rank is given
}

func signatureOf(command *driver.Command, size int) signature {
	if command.Kind == driver.SymmetricBarrier {
		return signature{kind: driver.Barrier, symmetric: true}
	}
	c := &command.Collective
	if c.Kind == driver.Barrier {
		return signature{kind: driver.Barrier}
	}
	t := signature{kind: c.Kind, element: c.Type}
	if c.Kind.Reduces() {
		t.op = c.Op
	}
	if c.Kind.Rooted() {
		t.root = int32(c.Root)
	}
	switch element := int64(c.Type.Size()); c.Kind {
	case driver.Reduce, driver.AllReduce, driver.AllGather, driver.Gather:
		t.count = command.Src.Size / element
	case driver.Broadcast, driver.ReduceScatter, driver.Scatter:
		t.count = command.Dst.Size / element
	case driver.AllToAll:
		t.count = command.Src.Size / element / int64(size)
	case driver.AllGatherV, driver.ReduceScatterV, driver.AllToAllVC:
		t.digest = digest(c.Counts)
	}
	return t
}

// digest hashes counts to the same value in every process, which hash/maphash does not.
func digest(counts []int64) uint64 {
	h := uint64(len(counts))
	for _, count := range counts {
		h = (h ^ uint64(count)) * 0x9e3779b97f4a7c15
		h ^= h >> 29
	}
	return h
}

// agree compares the signatures of a collective that every rank has begun, and fails the communicator if they differ.
func (c *Comm) agree(number uint64) bool {
	mine := c.record(c.rank, number).signature
	for r := range c.size {
		if c.record(r, number).signature != mine {
			c.fail(status.InvalidUsage, "the ranks disagree: %s", ranks.Contrast(c.size,
				func(r int) signature { return c.record(r, number).signature },
				func(r int) string { return "called " + c.describe(r, number) }))
			return false
		}
	}
	return true
}

// describe puts a rank's collective into words, such as "reduce (sum, root 0) of 8 float32 at train.go:41".
func (c *Comm) describe(rank int, number uint64) string {
	record, details := c.record(rank, number), c.details(rank, number)
	if record.symmetric {
		return driver.SymmetricBarrier.String() + details.site.at()
	}
	var choices []string
	if record.kind.Reduces() {
		choices = append(choices, record.op.String())
	}
	if record.kind.Rooted() {
		choices = append(choices, fmt.Sprint("root ", record.root))
	}
	text := record.kind.String()
	if len(choices) > 0 {
		text += " (" + strings.Join(choices, ", ") + ")"
	}
	switch record.kind {
	case driver.Barrier:
	case driver.Broadcast, driver.Reduce, driver.AllReduce:
		text += fmt.Sprintf(" of %d %v", record.count, record.element)
	case driver.AllGatherV, driver.ReduceScatterV:
		text += fmt.Sprintf(" of %v %v", details.counts[:c.size], record.element)
	case driver.AllToAllV:
		text += fmt.Sprintf(" of %v", record.element)
	case driver.AllToAllVC:
		text += fmt.Sprintf(" of %v with a matrix of counts whose hash is %016x", record.element, record.digest)
	default:
		text += fmt.Sprintf(" of %d %v a rank", record.count, record.element)
	}
	return text + details.site.at()
}

// agreeWithSender compares a receive with the send that its peer has posted, and fails the communicator if they differ.
func (c *Comm) agreeWithSender(t *driver.Transfer) bool {
	sender := &c.rankData[t.Peer]
	offer := &sender.links[c.rank]
	if offer.size != t.Buffer.Size || offer.element != t.Type {
		c.fail(status.InvalidUsage, "the ranks disagree: rank %d sends %s to rank %d%s, but rank %d receives %s%s",
			t.Peer, amount(offer.size, offer.element), c.rank, sender.exchangeSite.at(),
			c.rank, amount(t.Buffer.Size, t.Type), c.ownData.exchangeSite.at())
		return false
	}
	return true
}

func amount(bytes int64, t driver.Type) string { return fmt.Sprint(bytes/int64(t.Size()), " ", t) }

// matrix puts together the counts of an AllToAllV, of which each rank knows only its own.
// It fails the communicator if a sender and a receiver disagree.
func (c *Comm) matrix(number uint64) ([]int64, bool) {
	counts, mine := c.collective.matrix[:0], c.record(c.rank, number)
	for from := range c.size {
		sender := c.details(from, number)
		for to, sent := range sender.counts[:c.size] {
			if receiver := c.details(to, number); receiver.counts[c.size+from] != sent {
				c.fail(status.InvalidUsage, "the ranks disagree: in %v rank %d sends %d %v to rank %d%s, but rank %d receives %d%s",
					mine.kind, from, sent, mine.element, to, sender.site.at(), to, receiver.counts[c.size+from], receiver.site.at())
				return nil, false
			}
		}
		counts = append(counts, sender.counts[:c.size]...)
	}
	c.collective.matrix = counts
	return counts, true
}
