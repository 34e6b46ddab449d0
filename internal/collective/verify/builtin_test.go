package verify_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/schedule"
	"github.com/accelkit/accelkit/internal/collective/verify"
)

var effort = flag.Int("effort", 1, "multiplies the number of seeded cases")

// randomTopology deals the ranks, shuffled, into uneven servers and pods.
func randomTopology(rng *rand.Rand, ranks int) schedule.Topology {
	t := schedule.Topology{Links: schedule.Links(rng.IntN(2))}
	for rest := rng.Perm(ranks); len(rest) > 0; {
		if len(t.Pods) == 0 || rng.IntN(3) == 0 {
			t.Pods = append(t.Pods, nil)
		}
		size := 1 + rng.IntN(min(len(rest), 6))
		t.Pods[len(t.Pods)-1] = append(t.Pods[len(t.Pods)-1], rest[:size])
		rest = rest[size:]
	}
	return t
}

// randomOperation has count elements, or up to that many where counts are uneven.
func randomOperation(rng *rand.Rand, kind driver.CollectiveKind, ranks int, count int64, types ...driver.Type) schedule.Operation {
	op := schedule.Operation{
		Kind: kind, Type: types[rng.IntN(len(types))], Op: []driver.Op{driver.Sum, driver.Avg}[rng.IntN(2)],
		Root: rng.IntN(ranks), Count: count,
	}
	uneven := func() int64 { return rng.Int64N(count+1) * int64(min(rng.IntN(4), 1)) }
	switch kind {
	case driver.AllGatherV, driver.ReduceScatterV:
		for range ranks {
			op.Counts = append(op.Counts, uneven())
		}
	case driver.AllToAllV, driver.AllToAllVC:
		for range ranks * ranks {
			op.Counts = append(op.Counts, uneven())
		}
	case driver.Exchange:
		op.Transfers = map[int][]driver.Transfer{}
		for range 1 + rng.IntN(2*ranks) {
			from, to, span := rng.IntN(ranks), rng.IntN(ranks), driver.Span{Size: uneven() * int64(op.Type.Size())}
			op.Transfers[from] = append(op.Transfers[from], driver.Transfer{Peer: to, Buffer: span})
			op.Transfers[to] = append(op.Transfers[to], driver.Transfer{Receive: true, Peer: from, Buffer: span})
		}
	}
	return op
}

func build(t testing.TB, op schedule.Operation, topology schedule.Topology, o schedule.Options) *verify.Program {
	t.Helper()
	s, err := schedule.New(op, topology, o)
	require.NoError(t, err)
	p, err := verify.Build(s)
	require.NoError(t, err)
	return p
}

func check(t testing.TB, p *verify.Program) verify.Finding {
	t.Helper()
	f, err := verify.Check(p, verify.Options{})
	require.NoError(t, err)
	return f
}

func TestEveryBuiltInScheduleIsRight(t *testing.T) {
	for _, algorithm := range schedule.Algorithms() {
		for _, kind := range driver.CollectiveKinds() {
			if !algorithm.Serves(kind) {
				continue
			}
			t.Run(fmt.Sprintf("%v/%v", algorithm, kind), func(t *testing.T) {
				t.Parallel()
				rng := rand.New(rand.NewPCG(uint64(algorithm), uint64(kind)))
				for ranks := 1; ranks <= 17; ranks++ {
					for range *effort {
						proveAwkwardSizes(t, rng, algorithm, kind, ranks)
					}
				}
			})
		}
	}
}

func proveAwkwardSizes(t *testing.T, rng *rand.Rand, algorithm schedule.Algorithm, kind driver.CollectiveKind, ranks int) {
	// The last is far too many rounds to unroll, so it also shows that they fold.
	for _, count := range []int64{0, 1 + rng.Int64N(int64(ranks)), 1 + rng.Int64N(100_000), 1<<36 + rng.Int64N(1<<30)} {
		for _, staged := range []bool{false, true} {
			op := randomOperation(rng, kind, ranks, count, driver.Int8, driver.Float16, driver.Float32, driver.Float64)
			topology := randomTopology(rng, ranks)
			o := schedule.Options{Algorithm: algorithm, Staged: staged, Scratch: []int64{1, 1000, 70_001, schedule.DefaultScratch}[rng.IntN(4)]}
			p := build(t, op, topology, o)
			f, err := verify.Check(p, verify.Options{})
			require.NoError(t, err, "%+v\n%+v\n%+v", op, topology, o)
			require.Equal(t, verify.OK, f.Verdict, "%s\n%+v\n%+v\n%+v", f.Detail, op, topology, o)
			keepsPromises(t, p, o)
		}
	}
}

// keepsPromises checks what package schedule says of its plans beyond their being right.
func keepsPromises(t *testing.T, p *verify.Program, o schedule.Options) {
	element := int64(p.Operation.Type.Size())
	for rank, plan := range p.Plans {
		require.LessOrEqual(t, plan.Scratch, max(o.Scratch, 8*int64(len(p.Plans))))
		for _, lane := range plan.Lanes {
			for _, task := range lane.Tasks {
				for _, places := range [][]schedule.Place{task.Src, task.Dst} {
					for _, s := range places {
						if o.Staged && s.Rank != rank && s.Buffer != schedule.Scratch {
							t.Fatalf("staged, yet rank %d touches %+v", rank, s)
						}
						if (s.Offset|task.Size|task.Extent|plan.Stride)%element != 0 {
							t.Fatalf("rank %d splits an element: %+v", rank, task)
						}
					}
				}
			}
		}
	}
}

func TestManyRanks(t *testing.T) {
	// More than 64 lanes need several sweeps of the vector clocks.
	rng := rand.New(rand.NewPCG(1, 2))
	for _, algorithm := range schedule.Algorithms() {
		for _, kind := range []driver.CollectiveKind{driver.AllReduce, driver.Barrier} {
			op := randomOperation(rng, kind, 70, 1<<24+1, driver.Float32)
			f := check(t, build(t, op, randomTopology(rng, 70), schedule.Options{Algorithm: algorithm, Staged: true}))
			assert.Equal(t, verify.OK, f.Verdict, "%v %v: %s", algorithm, kind, f.Detail)
		}
	}
}

func TestTooLargeIsRefusedBeforeItIsBuilt(t *testing.T) {
	op := schedule.Operation{Kind: driver.AllReduce, Type: driver.Float32, Op: driver.Sum, Count: 1 << 24}
	s, err := schedule.New(op, schedule.Uniform(1, 1, 8192), schedule.Options{Algorithm: schedule.Ring})
	require.NoError(t, err)
	assert.ErrorIs(t, verify.CheckSize(s), verify.ErrLimit)
	_, err = verify.Build(s)
	assert.ErrorIs(t, err, verify.ErrLimit)
}
