package schedule_test

// That the plans are right is proved by the tests of package verify.

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/schedule"
)

func allReduce(bytes int64) schedule.Operation {
	return schedule.Operation{Kind: driver.AllReduce, Type: driver.Float32, Op: driver.Sum, Count: bytes / 4}
}

func prepare(t testing.TB, op schedule.Operation, topology schedule.Topology, o schedule.Options) *schedule.Schedule {
	t.Helper()
	s, err := schedule.New(op, topology, o)
	require.NoError(t, err)
	return s
}

// traffic returns the bytes that a rank reads from each other rank, in all rounds.
func traffic(s *schedule.Schedule, rank int) map[int]int64 {
	plan, read := s.Plan(rank), map[int]int64{}
	for round := range plan.Lanes[0].Rounds {
		for _, task := range plan.Lanes[0].Tasks {
			for _, src := range task.Src {
				if src.Rank != rank {
					read[src.Rank] += plan.Bytes(&task, round)
				}
			}
		}
	}
	return read
}

func TestEachAlgorithmHasItsOwnTraffic(t *testing.T) {
	const eighth = 8 << 20
	for algorithm, want := range map[schedule.Algorithm]map[int]int64{
		schedule.Ring:            {0: 14 * eighth},
		schedule.Tree:            {0: 8 * eighth, 3: 8 * eighth, 4: 8 * eighth},
		schedule.HalvingDoubling: {0: 8 * eighth, 3: 4 * eighth, 5: 2 * eighth},
		schedule.Direct:          {0: 2 * eighth, 2: 2 * eighth, 3: 2 * eighth, 4: 2 * eighth, 5: 2 * eighth, 6: 2 * eighth, 7: 2 * eighth},
		// Little leaves the server, and that goes to the same place in the other.
		schedule.Hierarchical: {0: 4 * eighth, 2: 4 * eighth, 3: 4 * eighth, 5: 2 * eighth},
	} {
		s := prepare(t, allReduce(8*eighth), schedule.Uniform(1, 2, 4), schedule.Options{Algorithm: algorithm, Staged: true})
		assert.Equal(t, want, traffic(s, 1), algorithm)
	}
}

func TestDirectAllReduceMeetsItsPeersAsSeldomAsItCan(t *testing.T) {
	count := func(plan schedule.Plan) map[schedule.Kind]int {
		n := map[schedule.Kind]int{}
		for _, task := range plan.Lanes[0].Tasks {
			n[task.Kind] += int(plan.Lanes[0].Rounds)
		}
		return n
	}
	large := prepare(t, allReduce(64<<30), schedule.Uniform(1, 1, 8), schedule.Options{}).Plan(3)
	assert.Equal(t, map[schedule.Kind]int{schedule.Post: 2, schedule.Wait: 14, schedule.Reduce: 1}, count(large))
	assert.Zero(t, large.Scratch)

	small := prepare(t, allReduce(8), schedule.Uniform(1, 1, 8), schedule.Options{Staged: true}).Plan(3)
	assert.Equal(t, map[schedule.Kind]int{schedule.Copy: 1, schedule.Post: 1, schedule.Wait: 7, schedule.Reduce: 1}, count(small))
	assert.True(t, small.SkipsFinalWait)
}

func TestTheDefaultGoesBySizeAndLinks(t *testing.T) {
	ring := schedule.Uniform(1, 1, 8)
	ring.Links = schedule.RingLinks
	for _, c := range []struct {
		op       schedule.Operation
		topology schedule.Topology
		want     schedule.Algorithm
	}{
		{allReduce(1 << 20), schedule.Uniform(1, 1, 64), schedule.Direct},
		{allReduce(1 << 20), schedule.Uniform(1, 1, 65), schedule.HalvingDoubling},
		{allReduce(1 << 20), ring, schedule.Ring},
		{allReduce(1 << 20), schedule.Uniform(1, 2, 4), schedule.Hierarchical},
		{allReduce(1 << 10), schedule.Uniform(1, 2, 4), schedule.Tree},
		{schedule.Operation{Kind: driver.AllToAll, Type: driver.Int8, Count: 1}, schedule.Uniform(1, 2, 4), schedule.Direct},
	} {
		assert.Equal(t, c.want, prepare(t, c.op, c.topology, schedule.Options{}).Algorithm())
	}
}

func TestNewRefuses(t *testing.T) {
	for want, op := range map[string]schedule.Operation{
		"is not an operation":           {},
		"is not an element type":        {Kind: driver.Broadcast},
		"is not a reduction":            {Kind: driver.Reduce, Type: driver.Int8},
		"root 2 is not between":         {Kind: driver.Gather, Type: driver.Int8, Root: 2},
		"a count of -1 elements":        {Kind: driver.Gather, Type: driver.Int8, Count: -1},
		"and the limit of":              {Kind: driver.AllGather, Type: driver.Int64, Count: 1 << 61},
		"needs 4 counts, not 2":         {Kind: driver.AllToAllV, Type: driver.Int8, Counts: []int64{1, 1}},
		"peer 2 is not between":         {Kind: driver.Exchange, Transfers: map[int][]driver.Transfer{0: {{Peer: 2}}}},
		"sends itself [0] bytes but":    {Kind: driver.Exchange, Transfers: map[int][]driver.Transfer{0: {{Peer: 0}}}},
		"tree algorithm does not serve": {Kind: driver.AllToAll, Type: driver.Int8},
	} {
		_, err := schedule.New(op, schedule.Uniform(1, 1, 2), schedule.Options{Algorithm: schedule.Tree})
		assert.ErrorContains(t, err, want)
	}
}

// The simulator runs an Exchanger's plans, and accelctl check proves a Schedule's.
func TestAnExchangerPlansAsAScheduleDoesWithoutAllocating(t *testing.T) {
	const rank, size = 2, 5
	rng := rand.New(rand.NewPCG(1, 2))
	x := schedule.NewExchanger(rank, size)
	for _, n := range []int{1, 1, 1, 1, 40, 40, 3, 7} {
		var transfers []driver.Transfer
		for range n {
			transfers = append(transfers, driver.Transfer{
				Peer: (rank + 1 + rng.IntN(size-1)) % size, Receive: rng.IntN(2) == 0, Buffer: driver.Span{Size: rng.Int64N(3) << 30},
			})
		}
		op := schedule.Operation{Kind: driver.Exchange, Transfers: map[int][]driver.Transfer{rank: transfers}}
		plan, _, err := x.Plan(transfers)
		require.NoError(t, err)
		assert.Equal(t, prepare(t, op, schedule.Uniform(1, 1, size), schedule.Options{}).Plan(rank), *plan)
		assert.Zero(t, testing.AllocsPerRun(10, func() {
			transfers[0].Buffer.Size++
			_, _, _ = x.Plan(transfers)
		}))
	}
}

func TestParseAlgorithm(t *testing.T) {
	a, err := schedule.ParseAlgorithm("Halving-Doubling")
	require.NoError(t, err)
	assert.Equal(t, schedule.HalvingDoubling, a)
	_, err = schedule.ParseAlgorithm("mesh")
	assert.ErrorContains(t, err, "is not one of auto, ring,")
}

func BenchmarkOneRankOf64(b *testing.B) {
	topology := schedule.Uniform(1, 1, 64)
	for b.Loop() {
		prepare(b, allReduce(64<<20), topology, schedule.Options{}).Plan(7)
	}
}
