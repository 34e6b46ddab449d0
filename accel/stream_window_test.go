package accel_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
)

func TestOneGoroutineReplaysALongGraphOnEachRank(t *testing.T) {
	ranks := newRanks(t, 2, ",strict=0,stall=20s")
	var graphs []*accel.Graph
	for _, r := range ranks {
		dev := r.c.Device()
		saxpy, y := loadSaxpy(t, dev), alloc[float32](t, dev, 1)
		graphs = append(graphs, capture(t, dev, func(s *accel.Stream) (err error) {
			for range 9000 {
				err = errors.Join(err, s.Launch(saxpy, accel.Threads(1), 0, y, y))
			}
			return errors.Join(err, accel.AllReduce(s, r.c, r.x, r.x, accel.Sum))
		}))
	}
	for range 2 {
		for i, r := range ranks {
			require.NoError(t, r.s.Replay(graphs[i]))
			record(t, r.s)
		}
	}
	for _, r := range ranks {
		assert.Equal(t, four(6), read(t, r.s, r.x))
	}
}

func TestTheCommandsInsideReplaysAreBounded(t *testing.T) {
	dev, s := open(t, "sim,strict=0,inprocess=1,stall=500ms")
	b := alloc[int32](t, dev, 1)
	g := capture(t, dev, func(s *accel.Stream) (err error) {
		for range 1 << 13 {
			err = errors.Join(err, b.Fill(s, 1))
		}
		return err
	})
	hold(t, s)
	for range 32 {
		require.NoError(t, s.Replay(g))
	}
	failsWith(t, s.Replay(g), status.Timeout, "no progress")
}
