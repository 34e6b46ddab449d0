package check

import (
	"fmt"
	"math/rand/v2"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/schedule"
	"github.com/accelkit/accelkit/internal/collective/verify"
)

// batchPeers is how many ranks each one sends to in a batchsendrecv.
const batchPeers = 16

// operation returns the series' operation on n ranks for a size, which is rounded up to whole elements and shares.
func (s *series) operation(n int, bytes int64) (schedule.Operation, error) {
	op := s.template
	element := int64(op.Type.Size())
	op.Count = (bytes + element - 1) / element
	share := (op.Count + int64(n) - 1) / int64(n)

	switch op.Kind {
	case driver.Scatter, driver.Gather, driver.AllToAll:
		op.Count = share
	case driver.AllGatherV, driver.ReduceScatterV:
		op.Counts = unevenCounts(op.Kind, n, op.Count)
	case driver.AllToAllV, driver.AllToAllVC:
		if n*n > verify.MaxSize {
			return op, fmt.Errorf("%d counts are %w of %d", n*n, verify.ErrLimit, verify.MaxSize)
		}
		op.Counts = unevenCounts(op.Kind, n*n, share)
	case driver.Exchange:
		op.Transfers = s.transfers(n, op.Count*element)
	}
	return op, nil
}

// unevenCounts returns n pseudo-random counts from 0 to most, the same on every run. One of them
// equals most and, if n > 1, at least one is 0.
func unevenCounts(kind driver.CollectiveKind, n int, most int64) []int64 {
	rng := rand.New(rand.NewPCG(uint64(kind), uint64(n)))
	counts := make([]int64, n)
	counts[0] = most
	for i := 2; i < n; i++ {
		if rng.IntN(8) > 0 {
			counts[i] = rng.Int64N(most + 1)
		}
	}
	rng.Shuffle(n, func(i, j int) { counts[i], counts[j] = counts[j], counts[i] })
	return counts
}

// transfers returns each rank's sends and receives. In "send" the root sends to the next rank, and in
// "receive" it receives from it. In a batch every rank sends to those that follow it.
func (s *series) transfers(n int, bytes int64) map[int][]driver.Transfer {
	transfers := map[int][]driver.Transfer{}
	add := func(from, to int) {
		t := driver.Transfer{Peer: to, Type: s.template.Type, Buffer: driver.Span{Size: bytes}}
		transfers[from] = append(transfers[from], t)
		t.Receive, t.Peer = true, from
		transfers[to] = append(transfers[to], t)
	}
	switch root := s.template.Root; s.name {
	case "send":
		add(root, (root+1)%n)
	case "receive":
		add((root+1)%n, root)
	default:
		for from := range n {
			for step := 1; step <= min(n, batchPeers); step++ {
				add(from, (from+step)%n)
			}
		}
	}
	return transfers
}
