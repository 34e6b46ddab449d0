package queue_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/driver/queue"
	"github.com/accelkit/accelkit/accel/status"
)

// journal is a stream's driver.Progress, and the worker's account of what it did.
type journal chan string

func (j journal) Reached(seq uint64, _ driver.Interval) { j <- fmt.Sprint("reached ", seq) }
func (j journal) Failed(seq uint64, err error) {
	j <- fmt.Sprint("failed ", seq, ": ", status.From(err).Text)
}

func (j journal) next(n int) (lines []string) {
	for range n {
		lines = append(lines, <-j)
	}
	return lines
}

const (
	fails  = 100
	panics = 101
)

func fill(value uint64) driver.Command {
	return driver.Command{Kind: driver.Fill, Value: driver.Scalar{Bits: value}}
}

var mark = driver.Command{Kind: driver.Mark}

func newStream(t *testing.T) (*queue.Set, journal) {
	set, j := queue.NewSet(), make(journal, 100)
	t.Cleanup(set.Close)
	set.Add(1, j, queue.Worker{
		Run: func(_ context.Context, seq uint64, c *driver.Command) error {
			switch c.Value.Bits {
			case fails:
				return errors.New("refused")
			case panics:
				panic("a bug")
			}
			j <- fmt.Sprint("fill ", c.Value.Bits, " as ", seq)
			return nil
		},
		Skip:  func(seq uint64, _ *driver.Command) { j <- fmt.Sprint("skipped ", seq) },
		Quick: func(*driver.Command) bool { return true },
	})
	return set, j
}

func TestAGraphsCommandsTakeTheirPlaceAndTheirNumbers(t *testing.T) {
	set, j := newStream(t)
	set.Submit(1, []driver.Command{{Kind: driver.Hold}, fill(1)})
	set.Replay(1, []driver.Command{fill(2), fill(3)})
	set.Submit(1, []driver.Command{fill(4)})
	set.Replay(1, []driver.Command{fill(5), fill(fails), fill(6)})
	set.Submit(1, []driver.Command{mark})
	set.Notify(driver.Notice{Kind: driver.Resume, Event: driver.Event{Stream: 1, Seq: 1}})
	assert.Equal(t, []string{"fill 1 as 2", "fill 2 as 3", "fill 3 as 4", "fill 4 as 5", "fill 5 as 6",
		"failed 7: refused", "skipped 8", "reached 9"}, j.next(8))
}

func TestAPanicInAQuickCommandIsTheStreamsFailure(t *testing.T) {
	set, j := newStream(t)
	set.Submit(1, []driver.Command{fill(panics), mark})
	assert.Equal(t, []string{"failed 1: the driver panicked: a bug", "reached 2"}, j.next(2))
}
