package verify_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/schedule"
	"github.com/accelkit/accelkit/internal/collective/verify"
)

// mutate makes one small mistake in a program, and says which. It may find nothing to change.
func mutate(rng *rand.Rand, p *verify.Program) string {
	n := len(p.Plans)
	plan := &p.Plans[rng.IntN(n)]
	if len(plan.Lanes) == 0 {
		return ""
	}
	lane := &plan.Lanes[rng.IntN(len(plan.Lanes))]
	if len(lane.Tasks) == 0 {
		return ""
	}
	i := rng.IntN(len(lane.Tasks))
	task := &lane.Tasks[i]
	nudge := []int64{-1, 1, -plan.Stride, plan.Stride}[rng.IntN(4)]

	switch choice := rng.IntN(12); {
	case choice == 0 && i > 0 && (task.Kind != schedule.Post || lane.Tasks[i-1].Kind != schedule.Post):
		lane.Tasks[i], lane.Tasks[i-1] = lane.Tasks[i-1], lane.Tasks[i]
		return "swap two tasks"
	case choice == 1 && task.Kind == schedule.Post:
		lane.Tasks = slices.Delete(lane.Tasks, i, i+1)
		return "drop a post"
	case choice == 2 && task.Kind == schedule.Post && lane.Rounds > 1:
		for _, plan := range p.Plans {
			for l := range plan.Lanes {
				plan.Lanes[l].Rounds = max(plan.Lanes[l].Rounds-1, 1)
			}
		}
		return "stop a round early"
	case choice == 3 && task.Kind == schedule.Post && lane.Rounds < 10:
		lane.Rounds++
		return "give one lane another round"
	case task.Kind == schedule.Post:
		return ""
	case task.Kind == schedule.Wait && choice < 4:
		task.Rank = rng.IntN(n)
		dropUnawaitedPosts(p)
		return "wait for another peer"
	case task.Kind == schedule.Wait && choice < 6:
		task.Signal += 1 - 2*rng.IntN(2)
		dropUnawaitedPosts(p)
		return "wait for another signal"
	case task.Kind == schedule.Wait:
		lane.Tasks = slices.Delete(lane.Tasks, i, i+1)
		dropUnawaitedPosts(p)
		return "drop a wait"
	}

	place := &task.Dst[rng.IntN(len(task.Dst))]
	if rng.IntN(2) == 0 {
		place = &task.Src[rng.IntN(len(task.Src))]
	}
	switch rng.IntN(10) {
	case 0, 1:
		place.Offset += nudge
		return "shift an offset"
	case 2:
		place.Rank = rng.IntN(n)
		return "swap a peer"
	case 3:
		place.Buffer = schedule.Buffer(rng.IntN(3))
		return "swap a buffer"
	case 4:
		task.Size = max(1, min(task.Size+nudge, task.Extent))
		return "change a size"
	case 5:
		task.Extent = max(task.Size, task.Extent+nudge)
		return "change an extent"
	case 6:
		lane.Tasks = slices.Delete(lane.Tasks, i, i+1)
		return "drop a task"
	case 7:
		twin := *task
		twin.Src, twin.Dst = slices.Clone(task.Src), slices.Clone(task.Dst)
		twin.Extent = max(twin.Size, twin.Extent-rng.Int64N(2)*plan.Stride)
		lane.Tasks = slices.Insert(lane.Tasks, i+rng.IntN(len(lane.Tasks)-i+1), twin)
		return "repeat a task"
	case 8:
		task.Divide = task.Kind == schedule.Reduce && !task.Divide
		return "divide, or do not"
	default:
		slices.Reverse(task.Src)
		return "reverse a sum"
	}
}

// dropUnawaitedPosts keeps a mistake in a wait from being merely unmatched.
func dropUnawaitedPosts(p *verify.Program) {
	awaited := map[[3]int]bool{}
	for _, plan := range p.Plans {
		for _, lane := range plan.Lanes {
			for _, t := range lane.Tasks {
				if t.Kind == schedule.Wait {
					awaited[[3]int{t.Rank, t.Lane, t.Signal}] = true
				}
			}
		}
	}
	for rank, plan := range p.Plans {
		for l, lane := range plan.Lanes {
			plan.Lanes[l].Tasks = slices.DeleteFunc(lane.Tasks, func(t schedule.Task) bool {
				return t.Kind == schedule.Post && !awaited[[3]int{rank, lane.ID, t.Signal}]
			})
		}
	}
}

func TestMutantsGetTheVerdictOfBruteForce(t *testing.T) {
	t.Parallel()
	tally := map[verify.Verdict]int{}
	kinds, folded := driver.CollectiveKinds(), 0
	for seed := range uint64(2500 * *effort) {
		rng := rand.New(rand.NewPCG(seed, 0))
		kind := kinds[rng.IntN(len(kinds))]
		if rng.IntN(4) == 0 {
			kind = driver.AllReduce
		}
		o := schedule.Options{Algorithm: schedule.Algorithms()[rng.IntN(5)], Staged: rng.IntN(2) == 0, Scratch: []int64{2, 4, 9, 99}[rng.IntN(4)]}
		if !o.Algorithm.Serves(kind) {
			o.Algorithm = schedule.Direct
		}
		if seed%10 == 0 { // the one schedule in which several ranks work out the same sum
			kind, o = driver.AllReduce, schedule.Options{Algorithm: schedule.Direct, Staged: true}
		}
		ranks, count := 2+rng.IntN(4), 1+rng.Int64N(9)
		if kind == driver.Exchange {
			count *= 4 // its rounds are at least 8 bytes
		}
		p := build(t, randomOperation(rng, kind, ranks, count, driver.Int8), randomTopology(rng, ranks), o)
		var mistakes []string
		for range 1 + rng.IntN(2) {
			mistakes = append(mistakes, mutate(rng, p))
		}

		got, want := check(t, p), bruteForce(p)
		if got.Verdict != want {
			require.Failf(t, "verdicts differ", "seed %d, %v %+v, %q: got %v (%s), want %v\n%s",
				seed, kind, o, mistakes, got.Verdict, got.Detail, want, strings.Join(p.Listing(), "\n"))
		}
		tally[want]++
		if lanes := p.Plans[0].Lanes; len(lanes) > 0 && lanes[0].Rounds > 2 {
			folded++
		}
	}
	t.Log(tally, "with folded rounds:", folded)
	assert.Greater(t, folded, 300)
	for v := verify.Unmatched; v <= verify.OK; v++ {
		assert.Positive(t, tally[v], "no mutant was %v", v)
	}
}
