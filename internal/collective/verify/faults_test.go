package verify_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/schedule"
	"github.com/accelkit/accelkit/internal/collective/verify"
)

func bytesOf(kind driver.CollectiveKind, count int64) schedule.Operation {
	return schedule.Operation{Kind: kind, Type: driver.Int8, Op: driver.Avg, Count: count}
}

func dropTask(p *verify.Program, rank, task int) {
	lane := &p.Plans[rank].Lanes[0]
	lane.Tasks = slices.Delete(lane.Tasks, task, task+1)
	dropUnawaitedPosts(p)
}

// TestFaultsInABillionRounds spoils a staged ring of two ranks, whose tasks are
//
//	0 copy in; 1 post, 2 wait, 3 reduce; 4 post, 5 wait, 6 copy; 7 copy out; 8 post, 9 wait.
func TestFaultsInABillionRounds(t *testing.T) {
	for _, c := range []struct {
		spoil   func(p *verify.Program, tasks []schedule.Task)
		verdict verify.Verdict
		detail  string
	}{
		{func(*verify.Program, []schedule.Task) {}, verify.OK, "out of place and in place; 20 tasks in 1073741824 rounds"},
		{func(_ *verify.Program, t []schedule.Task) { t[3].Src = t[3].Src[:1] }, verify.Malformed, "rank 0, task 3: a reduce takes two sources or more"},
		{func(_ *verify.Program, t []schedule.Task) { t[4].Signal = 1 }, verify.Malformed, "rank 0, task 4: its signal"},
		{func(_ *verify.Program, t []schedule.Task) { t[3].Dst[0].Rank = 2 }, verify.Malformed, "does not exist"},
		{func(p *verify.Program, _ []schedule.Task) { p.Plans[1].Stride++ }, verify.Malformed, "rank 1 has a stride of 65"},
		{func(_ *verify.Program, t []schedule.Task) { t[2].Signal = 7 }, verify.Unmatched, "rank 0 task 2 (wait for post 7 of rank 1, round 0) has no post"},
		{func(_ *verify.Program, t []schedule.Task) { t[7].Dst[0].Offset++ }, verify.Bounds,
			"rank 0 task 7 (copy, round 1073741823) writes r0.output[68719476673:68719476737], but that buffer ends at 68719476736"},
		{func(p *verify.Program, t []schedule.Task) {
			other := p.Plans[1].Lanes[0].Tasks
			t[1], t[2], other[1], other[2] = t[2], t[1], other[2], other[1]
		}, verify.Deadlock, "the cycle: rank 0 task 1 (wait for post 1 of rank 1, round 0) -> rank 1 task 1 (wait for post 1 of rank 0, round 0) -> back"},
		{func(p *verify.Program, _ []schedule.Task) { dropTask(p, 0, 5) }, verify.Race, "reads r0.scratch[32:64] and rank 0 task 5 (copy, round 0) writes it"},
		// Only the next round shows this one.
		{func(p *verify.Program, _ []schedule.Task) { dropTask(p, 0, 9) }, verify.Race,
			"rank 0 task 0 (copy, round 1) writes r0.scratch[0:32] and rank 1 task 6 (copy, round 0) reads it, in either order"},
		{func(_ *verify.Program, t []schedule.Task) { t[3].Divide = false }, verify.WrongResult, "r0.output[0:32] is not divided by the number of ranks"},
		{func(_ *verify.Program, t []schedule.Task) { t[3].Src[0].Rank = 0 }, verify.WrongResult, "has rank 0's contribution twice"},
	} {
		p := build(t, bytesOf(driver.AllReduce, 64<<30), schedule.Uniform(1, 1, 2), schedule.Options{Algorithm: schedule.Ring, Staged: true, Scratch: 64})
		c.spoil(p, p.Plans[0].Lanes[0].Tasks)
		f := check(t, p)
		assert.Equal(t, c.verdict, f.Verdict, f.Detail)
		assert.Contains(t, f.Detail, c.detail)
	}
}

func TestRoundsThatDoNotFoldAreUnrolledOrRefused(t *testing.T) {
	stopShort := func(count int64) (verify.Finding, error) {
		p := build(t, bytesOf(driver.AllReduce, count), schedule.Uniform(1, 1, 2), schedule.Options{Algorithm: schedule.Ring, Staged: true, Scratch: 64})
		p.Plans[0].Lanes[0].Tasks[0].Extent--
		return verify.Check(p, verify.Options{})
	}
	f, err := stopShort(6400)
	require.NoError(t, err)
	assert.Equal(t, verify.WrongResult, f.Verdict)
	assert.Contains(t, f.Detail, "r0.output[6399:6400]")

	_, err = stopShort(64 << 30)
	assert.ErrorIs(t, err, verify.ErrLimit)
}

func TestAPeerMustKeepToARanksPart(t *testing.T) {
	// The root posts, copies and waits; rank 1 waits, copies from the root and posts.
	for want, wait := range map[string]verify.Ref{"before that rank has begun": {Rank: 1}, "after that rank has finished": {Task: 2}} {
		p := build(t, bytesOf(driver.Broadcast, 8), schedule.Uniform(1, 1, 2), schedule.Options{})
		dropTask(p, wait.Rank, wait.Task)
		assert.Contains(t, check(t, p).Detail, "reads r0.input[0:8], possibly "+want)
	}
}

func TestTransfersMustPairUp(t *testing.T) {
	for want, receives := range map[string][]driver.Transfer{
		"r0.send0-to-r1[0:8] has no partner":                              nil,
		"r0.send0-to-r1[0:8] and r1.receive0-from-r0[0:4] differ in size": {{Receive: true, Buffer: driver.Span{Size: 4}}},
	} {
		op := schedule.Operation{Kind: driver.Exchange, Transfers: map[int][]driver.Transfer{0: {{Peer: 1, Buffer: driver.Span{Size: 8}}}, 1: receives}}
		assert.Equal(t, verify.Finding{Verdict: verify.Unmatched, Detail: want}, check(t, build(t, op, schedule.Uniform(1, 1, 2), schedule.Options{})))
	}
}

// Hundreds of lanes are traced in blocks, which rings of six ranks straddle.
func TestARaceAmongHundredsOfLanes(t *testing.T) {
	topology := schedule.Uniform(10, 9, 6)
	topology.Links = schedule.RingLinks
	p := build(t, bytesOf(driver.AllReduce, 1<<20), topology, schedule.Options{Algorithm: schedule.Hierarchical})
	require.Equal(t, verify.OK, check(t, p).Verdict)

	for _, rank := range []int{64, 539} {
		p := build(t, p.Operation, topology, schedule.Options{Algorithm: schedule.Hierarchical})
		require.Equal(t, schedule.Wait, p.Plans[rank].Lanes[0].Tasks[4].Kind)
		dropTask(p, rank, 4)
		f := check(t, p)
		require.Equal(t, verify.Race, f.Verdict)
		assert.Contains(t, []int{f.Tasks[0].Rank, f.Tasks[1].Rank}, rank)
	}
}
