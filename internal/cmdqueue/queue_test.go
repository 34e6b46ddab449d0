package cmdqueue_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/cmdqueue"
)

func fills(values ...uint64) (commands []driver.Command) {
	for _, v := range values {
		commands = append(commands, driver.Command{Kind: driver.Fill, Value: driver.Scalar{Bits: v}})
	}
	return commands
}

func TestCommandsAndGraphsAreTakenInOrder(t *testing.T) {
	var q cmdqueue.Queue
	q.PushGraph(fills(1, 2))
	reused := fills(3, 4)
	q.Push(reused)
	clear(reused)
	q.PushGraph(fills(5))
	q.PushGraph(fills(6))
	q.Push(fills(7))
	assert.True(t, q.Ready())

	var values []uint64
	for c, next := range q.Take() {
		values = append(values, c.Value.Bits)
		for i := range next {
			assert.Equal(t, c.Value.Bits+uint64(i)+1, next[i].Value.Bits, "the following commands have no gap")
		}
	}
	assert.Equal(t, []uint64{1, 2, 3, 4, 5, 6, 7}, values)
	assert.False(t, q.Ready())
}

func TestStopDropsCommandsAndWakesEverySleeper(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q cmdqueue.Queue
		go func() { assert.False(t, q.AwaitCommands()) }()
		go func() { assert.False(t, q.Sleep(&q.Progress, func() bool { return false })) }()
		synctest.Wait()
		q.Stop()
		q.Push(fills(1))
		for range q.Take() {
			t.Error("a stopped queue gave a command")
		}
	})
}

func TestAHoldLastsUntilItsOwnNotice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q cmdqueue.Queue
		ended := make(chan error, 1)
		go func() { ended <- q.AwaitResume(2) }()
		q.EndHold(driver.Notice{Kind: driver.Resume, Event: driver.Event{Seq: 1}})
		synctest.Wait()
		assert.Empty(t, ended)
		q.EndHold(driver.Notice{Kind: driver.Abandon, Event: driver.Event{Seq: 2}})
		assert.ErrorIs(t, <-ended, status.Remote)
		assert.NoError(t, q.AwaitResume(1))
	})
}

func TestTheEarliestFailureIsKept(t *testing.T) {
	var q cmdqueue.Queue
	assert.False(t, q.Failed())
	earliest := errors.New("earliest")
	q.Fail(5, errors.New("found first"))
	q.Fail(3, earliest)
	q.Fail(4, errors.New("found last"))
	assert.True(t, q.Failed())
	assert.NoError(t, q.FailureBy(2))
	assert.Equal(t, earliest, q.FailureBy(3))
	assert.Equal(t, earliest, q.FailureBy(9))
}

func TestASignalLosesNoWakeUp(t *testing.T) {
	const players, turns = 3, 30000
	var signal cmdqueue.Signal
	var turn atomic.Int64
	var running sync.WaitGroup
	for player := range int64(players) {
		running.Go(func() {
			for mine := player; mine < turns; mine += players {
				signal.Sleep(func() bool { return turn.Load() == mine })
				turn.Add(1)
				signal.Wake()
			}
		})
	}
	running.Wait()
	assert.EqualValues(t, turns, turn.Load())
}
