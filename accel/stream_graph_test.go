package accel_test

import (
	"errors"
	"fmt"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
)

func capture(t *testing.T, dev *accel.Device, record func(*accel.Stream) error) *accel.Graph {
	t.Helper()
	g, err := dev.Capture(record)
	require.NoError(t, err)
	return g
}

func TestAGraphReplaysLaunchesOftenerThanAStreamHolds(t *testing.T) {
	bothWays(t, func(t *testing.T, keys string) {
		dev, s := open(t, "sim,strict=0"+keys)
		saxpy, x, y := loadSaxpy(t, dev), alloc[float32](t, dev, 1), alloc[float32](t, dev, 1)
		g := capture(t, dev, func(s *accel.Stream) (err error) {
			for a := range 100 {
				err = errors.Join(err, s.Launch(saxpy, accel.Threads(1), a, x, y))
			}
			return err
		})
		require.Equal(t, 100, g.Len())
		require.NoError(t, errors.Join(x.Fill(s, 1), y.Fill(s, 0)))
		for range 100 {
			require.NoError(t, s.Replay(g))
		}
		assert.Equal(t, []float32{100 * 4950}, read(t, s, y))
	})
}

func TestAFailureInAGraphNamesTheLineThatRecordedIt(t *testing.T) {
	bothWays(t, func(t *testing.T, keys string) {
		dev, s := open(t, "sim,fault=0:illegal-address@5"+keys)
		saxpy, x := loadSaxpy(t, dev), alloc[float32](t, dev, 1)
		var line int
		g := capture(t, dev, func(s *accel.Stream) error {
			require.NoError(t, x.Fill(s, 1))
			require.NoError(t, s.Launch(saxpy, accel.Threads(1), 1, x, x))
			_, _, line, _ = runtime.Caller(0)
			require.NoError(t, s.Launch(saxpy, accel.Threads(1), 1, x, x))
			return s.Launch(saxpy, accel.Threads(1), 1, x, x)
		})
		release := hold(t, s)
		require.NoError(t, errors.Join(s.Replay(g), s.Replay(g), s.Replay(g)))
		release()
		failsWith(t, s.Sync(t.Context()), status.KernelFault, fmt.Sprintf("stream_graph_test.go:%d: launch Saxpy", line+1))
	})
}

func TestWhatAGraphUsesCannotBeFreed(t *testing.T) {
	dev, s := open(t, "sim")
	b, host := alloc[int32](t, dev, 4), allocHost[int32](t, dev, 4)
	g := capture(t, dev, func(s *accel.Stream) error { return errors.Join(b.Slice(0, 4).Fill(s, 7), accel.Copy(s, host, b)) })
	failsWith(t, b.Free(), status.InvalidUsage, "close the graph first")
	failsWith(t, host.Free(), status.InvalidUsage, "close the graph first")

	release := hold(t, s)
	require.NoError(t, s.Replay(g))
	require.NoError(t, errors.Join(g.Close(), g.Close(), b.Free()))
	failsWith(t, s.Replay(g), status.InvalidUsage, "graph is closed")
	alloc[int32](t, dev, 4)
	assert.Zero(t, dev.MemoryStats().Hits, "the queued replay still uses it")
	release()
	require.NoError(t, s.Sync(t.Context()))
	assert.Equal(t, []int32{7, 7, 7, 7}, host.Data())
}

func TestWhatCannotBeRecorded(t *testing.T) {
	dev, s := open(t, "sim:0")
	other, far := open(t, "sim:1")
	b, empty := alloc[int32](t, dev, 4), capture(t, dev, func(*accel.Stream) error { return nil })
	var recorder *accel.Stream
	_, err := dev.Capture(func(r *accel.Stream) error {
		recorder = r
		require.NoError(t, b.Fill(r, 1))
		_, recordErr := r.Record()
		_, holdErr := r.Hold()
		for _, err := range []error{
			recordErr, holdErr, r.Sync(t.Context()), r.Wait(record(t, s)), r.Close(), r.Replay(empty),
			b.Write(t.Context(), r, make([]int32, 4)), b.Read(t.Context(), r, make([]int32, 4)), accel.Copy(r, alloc[int32](t, other, 4), b),
		} {
			failsWith(t, err, status.InvalidUsage, "a stream that records a graph cannot")
		}
		return b.Slice(0, 5).Fill(r, 1)
	})
	failsWith(t, err, status.InvalidArgument, "out of range")
	failsWith(t, b.Fill(recorder, 1), status.InvalidUsage, "is closed")
	assert.NoError(t, b.Free(), "a capture that failed holds nothing")

	failsWith(t, far.Replay(empty), status.InvalidArgument, "graph belongs to the device sim:0")
	assert.NoError(t, errors.Join(s.Replay(empty), s.Sync(t.Context()), empty.Close()))
}
