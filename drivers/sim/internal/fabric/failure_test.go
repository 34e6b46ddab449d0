package fabric

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/collective/schedule"
	"github.com/accelkit/accelkit/internal/shm"
)

func TestRanksThatDisagree(t *testing.T) {
	with := func(c *driver.Command, change func(*driver.Collective)) *driver.Command {
		change(&c.Collective)
		return c
	}
	counts := func(kind driver.CollectiveKind, counts ...int64) *driver.Command {
		return with(collective(kind, 8, 8), func(c *driver.Collective) { c.Counts = counts })
	}
	sum := func() *driver.Command { return collective(driver.Reduce, 8, 8) }
	for name, c := range map[string]struct {
		first, second *driver.Command
		want          string
	}{
		"operation": {sum(), collective(driver.Barrier, 0, 0),
			"rank 0 called reduce (sum, root 0) of 8 int32 at train.go:41, but rank 1 called barrier at other.go:7"},
		"count":     {sum(), collective(driver.Reduce, 9000, 9000), "of 9000 int32"},
		"type":      {sum(), with(sum(), func(c *driver.Collective) { c.Type = driver.Float32 }), "of 8 float32"},
		"reduction": {sum(), with(sum(), func(c *driver.Collective) { c.Op = driver.Max }), "(max, root 0)"},
		"root":      {sum(), with(sum(), func(c *driver.Collective) { c.Root = 1 }), "(sum, root 1)"},
		"shares":    {counts(driver.AllGatherV, 3, 5), counts(driver.AllGatherV, 5, 3), "of [5 3] int32"},
		"matrix":    {counts(driver.AllToAllVC, 1, 2, 3, 4), counts(driver.AllToAllVC, 1, 2, 3, 5), "matrix"},
		"pair": {counts(driver.AllToAllV, 1, 2, 1, 3), counts(driver.AllToAllV, 3, 4, 1, 4),
			"rank 0 sends 2 int32 to rank 1 at train.go:41, but rank 1 receives 1"},
		"transfer":     {transfers(sendTo(1, 0, 4)), transfers(receiveFrom(0, 0, 5)), "but rank 1 receives 5 int32"},
		"both send":    {transfers(sendTo(1, 0, 4)), transfers(sendTo(0, 0, 4)), "waits to send to"},
		"both receive": {transfers(receiveFrom(1, 0, 4)), transfers(receiveFrom(0, 0, 4)), "waits to receive from"},
		"send and collective": {transfers(sendTo(1, 0, 4)), sum(),
			"rank 0 waits to send to rank 1 at train.go:41, but rank 1 called reduce"},
	} {
		t.Run(name, func(t *testing.T) {
			comms := newComms(t, 2, schedule.Auto)
			c.second.Site = &status.Site{File: "other.go", Line: 7}
			errs := onEachRank(2, func(r int) error { return run(comms[r], []*driver.Command{c.first, c.second}[r]) })
			requireAll(t, errs, status.InvalidUsage, c.want, "train.go:41", "other.go:7")
		})
	}
}

func TestWaitingAndAbort(t *testing.T) {
	for name, c := range map[string]struct {
		command *driver.Command
		missing []int
	}{
		"collective": {collective(driver.AllReduce, 1, 1), []int{1, 2}},
		"exchange":   {transfers(receiveFrom(2, 0, 1)), []int{2}},
	} {
		t.Run(name, func(t *testing.T) {
			comms := newComms(t, 3, schedule.Auto)
			ended := make(chan error)
			go func() { ended <- run(comms[0], c.command) }()
			require.Eventually(t, func() bool { return slices.Equal(comms[0].Waiting().Missing, c.missing) }, time.Minute, time.Millisecond)
			assert.EqualValues(t, 7, comms[0].Waiting().Number)

			comms[1].Abort()
			requireAll(t, []error{<-ended, run(comms[2], c.command)}, status.Remote, "rank 1 aborted")
			assert.ErrorIs(t, run(comms[1], c.command), status.Canceled)
			assert.Zero(t, comms[0].Waiting())
		})
	}
}

func TestARankThatLeavesFailsOnlyThoseWhoNeedIt(t *testing.T) {
	comms := newComms(t, 3, schedule.Auto)
	comms[2].Close()
	requireNone(t, onEachRank(2, func(r int) error {
		if r == 0 {
			return run(comms[0], transfers(sendTo(1, 0, 1)))
		}
		time.Sleep(2 * stallCheckInterval)
		return run(comms[1], transfers(receiveFrom(0, 0, 1)))
	}))
	// Rank 1 never comes, and rank 0 does not wait for it to find out.
	requireAll(t, []error{run(comms[0], collective(driver.Barrier, 0, 0))}, status.Remote, "rank 2 has closed")
}

const childID = "FABRIC_TEST_ID"

// childRank is rank 1 of 2 in a process of its own. It does one step and then waits to be killed.
func childRank(id string) {
	memory, file, err := shm.New("child", memoryBytes)
	var c *Comm
	if err == nil {
		c, err = NewNode(memory, file).Join(context.Background(), []byte(id), 1, 2, schedule.Auto)
	}
	if err == nil {
		err = sumAndScatter(c, 0, 5000)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	c.Close()
	os.Exit(0)
}

func TestAKilledProcess(t *testing.T) {
	for name, wait := range map[string]*driver.Command{
		"collective": collective(driver.Barrier, 0, 0),
		"exchange":   transfers(sendTo(1, 0, 1)),
	} {
		t.Run(name, func(t *testing.T) {
			nodes, id := newNodes(t, 1)
			child := exec.CommandContext(t.Context(), os.Args[0])
			child.Env, child.Stderr = append(os.Environ(), childID+"="+string(id)), os.Stderr
			_, err := child.StdinPipe()
			require.NoError(t, err)
			require.NoError(t, child.Start())
			c, err := nodes[0].Join(t.Context(), id, 0, 2, schedule.Auto)
			require.NoError(t, err)
			require.NoError(t, sumAndScatter(c, 0, 5000))

			require.NoError(t, child.Process.Kill())
			requireAll(t, []error{run(c, wait)}, status.Remote, "rank 1 has died")
			require.Error(t, child.Wait())
		})
	}
}

func TestJoinRefusesAnID(t *testing.T) {
	nodes, good := newNodes(t, 2)
	changed := func(change func(*commID)) []byte {
		var id commID
		require.NoError(t, json.Unmarshal(good, &id))
		change(&id)
		b, err := json.Marshal(id)
		require.NoError(t, err)
		return b
	}
	_, err := nodes[0].Join(t.Context(), good, 0, 1, schedule.Auto)
	require.NoError(t, err)
	orphan, err := nodes[1].NewID()
	require.NoError(t, err)
	nodes[1].Close()

	for name, c := range map[string]struct {
		id   []byte
		code status.Code
		want string
	}{
		"of another driver":  {make([]byte, 128), status.InvalidArgument, "not made by a simulated device"},
		"of another version": {changed(func(id *commID) { id.Version++ }), status.Unsupported, "another version"},
		"of another host":    {changed(func(id *commID) { id.Host, id.Machine = "node7", "x" }), status.Unsupported, "made on node7"},
		"of another user":    {changed(func(id *commID) { id.User++ }), status.InvalidUsage, "one user"},
		"used before":        {good, status.InvalidUsage, "already made a communicator"},
		"of a closed device": {orphan, status.Remote, "closed or died"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := nodes[0].Join(t.Context(), c.id, 0, 1, schedule.Auto)
			requireAll(t, []error{err}, c.code, c.want)
		})
	}
}

func TestJoinsThatConflict(t *testing.T) {
	for want, second := range map[string]struct {
		node, rank, size int
		algorithm        schedule.Algorithm
	}{
		"one of 3":                     {1, 1, 3, schedule.Auto},
		"two devices joined as rank 0": {1, 0, 2, schedule.Auto},
		"one device joined as both":    {0, 1, 2, schedule.Auto},
		"algorithm=ring":               {1, 1, 2, schedule.Ring},
	} {
		t.Run(want, func(t *testing.T) {
			nodes, id := newNodes(t, 2)
			requireAll(t, onEachRank(2, func(r int) (err error) {
				if r == 0 {
					_, err = nodes[0].Join(t.Context(), id, 0, 2, schedule.Auto)
				} else {
					_, err = nodes[second.node].Join(t.Context(), id, second.rank, second.size, second.algorithm)
				}
				return err
			}), status.InvalidUsage, want)
		})
	}
}

func TestAJoinThatGivesUpNamesTheMissingAndMayTryAgain(t *testing.T) {
	nodes, id := newNodes(t, 3)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	go func() {
		_, err := nodes[1].Join(ctx, id, 1, 3, schedule.Auto)
		ended <- err
	}()
	h := nodes[0].server
	require.Eventually(t, func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.pending[1].present == 1
	}, time.Minute, time.Millisecond)
	cancel()
	requireAll(t, []error{<-ended}, status.Canceled, "waiting for ranks 0, 2 to join")

	requireNone(t, onEachRank(3, func(r int) error {
		_, err := nodes[r].Join(t.Context(), id, r, 3, schedule.Auto)
		return err
	}))
}

// Under -race this also shows that the node's files are not read as they close.
func TestANodeThatClosesWhileItJoins(t *testing.T) {
	for i := range 100 {
		nodes, id := newNodes(t, 1)
		time.AfterFunc(time.Duration(i)*5*time.Microsecond, nodes[0].Close)
		_, err := nodes[0].Join(t.Context(), id, 0, 2, schedule.Auto)
		assert.Contains(t, []status.Code{status.InvalidUsage, status.Remote}, status.Of(err), "%v", err)
	}
}

// A rank's context can end, or its descriptors run out, just as the last rank comes.
func TestARankThatGoesAfterItsJoinReplyFailsTheOthers(t *testing.T) {
	nodes, idBytes := newNodes(t, 2)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		_, err := nodes[0].Join(ctx, idBytes, 0, 2, schedule.Auto)
		ended <- err
	}()

	id, err := parseID(idBytes)
	require.NoError(t, err)
	lifeline, err := nodes[1].openLifeline()
	require.NoError(t, err)
	conn, err := dial(ctx, id)
	require.NoError(t, err)
	require.NoError(t, send(conn, joinRequest{Serial: id.Serial, Rank: 1, Size: 2, Node: nodes[1].name, Algorithm: "auto"}))
	require.NoError(t, nodeFiles{nodes[1].file, lifeline}.send(conn))
	_, err = awaitJoinReply(ctx, conn)
	require.NoError(t, err)
	require.NoError(t, conn.Close())

	requireAll(t, []error{<-ended}, status.Remote, "rank 1 did not finish joining")
}
