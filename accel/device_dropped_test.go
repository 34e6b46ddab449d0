package accel_test

import (
	"errors"
	"runtime"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/examples/kernels"
	"github.com/accelkit/accelkit/internal/testing/testenv"
)

func (l *logged) option() accel.Option {
	return accel.WithLogger(hclog.New(&hclog.LoggerOptions{Output: l}))
}

func objectsOn(t *testing.T, dev *accel.Device) int {
	require.NoError(t, dev.Trim(t.Context()))
	health, err := dev.Health(t.Context())
	require.NoError(t, err)
	return health.Objects
}

// captureEverything returns a graph that is all that refers to its module, communicator and buffers.
func captureEverything(t *testing.T, dev *accel.Device) *accel.Graph {
	module, err := dev.Load(t.Context(), kernels.Source("saxpy.go"))
	require.NoError(t, err)
	saxpy, err := module.Kernel("Saxpy")
	require.NoError(t, err)
	comms, err := accel.NewComms(t.Context(), []*accel.Device{dev})
	require.NoError(t, err)
	x, err := accel.Alloc[float32](dev, 4)
	require.NoError(t, err)
	y, err := accel.AllocSymmetric[float32](t.Context(), comms[0], 4)
	require.NoError(t, err)
	g, err := dev.Capture(func(s *accel.Stream) error {
		return errors.Join(x.Fill(s, 1), y.Fill(s, 1), s.Launch(saxpy, accel.Threads(4), 2, x, y), accel.AllReduce(s, comms[0], x, x, accel.Sum))
	})
	require.NoError(t, err)
	return g
}

func TestADroppedGraphIsFreedWithAllThatItKept(t *testing.T) {
	var log logged
	dev, s := open(t, "sim", log.option())
	before := objectsOn(t, dev)
	g := captureEverything(t, dev)
	for range 5 {
		runtime.GC()
		require.NoError(t, errors.Join(s.Replay(g), s.Sync(t.Context())))
	}
	assert.Zero(t, log.count("was dropped"))
	runtime.KeepAlive(g)

	testenv.Await(t, "everything to be released", func() bool {
		runtime.GC()
		return objectsOn(t, dev) == before
	})
	for _, what := range []string{"graph", "module", "communicator"} {
		assert.Equal(t, 1, log.count("a "+what+" was dropped without Close: made=device_dropped_test.go:"), what)
	}
	assert.Equal(t, 1, log.count("a buffer was dropped without Free"))
}

func TestADroppedStreamIsFreedOnceItsWorkHasEnded(t *testing.T) {
	var log logged
	dev, _ := open(t, "sim:0", log.option())
	other, far := open(t, "sim:1")
	b, remote := alloc[int32](t, dev, 4), alloc[int32](t, other, 4)
	before, beforeOther := objectsOn(t, dev), objectsOn(t, other)

	s, err := dev.NewStream()
	require.NoError(t, err)
	release := hold(t, s)
	require.NoError(t, errors.Join(b.Write(t.Context(), s, ramp(4)), accel.Copy(s, remote, b)))
	copied := record(t, s)
	testenv.Await(t, "the stream to be found", func() bool {
		runtime.GC()
		return log.count("a stream was dropped without Close: made=device_dropped_test.go:") == 1
	})
	release()
	require.NoError(t, copied.Sync(t.Context()))
	assert.Equal(t, [2]int{before, beforeOther}, [2]int{objectsOn(t, dev), objectsOn(t, other)})
	assert.Equal(t, ramp(4), read(t, far, remote))
}

func TestAnObjectIsNotDroppedDuringItsLastCall(t *testing.T) {
	var log logged
	dev, gate := open(t, "sim,strict=0", log.option())
	b := alloc[uint8](t, dev, 16*mib)
	s, err := dev.NewStream()
	require.NoError(t, err)
	release := hold(t, gate)
	require.NoError(t, s.Wait(record(t, gate)))
	go func() {
		for range 10 {
			runtime.GC()
		}
		release()
	}()
	assert.NoError(t, b.Write(t.Context(), s, make([]uint8, b.Len())))
}

func TestWhatWasClosedIsNotLogged(t *testing.T) {
	var log logged
	dev, _ := open(t, "sim", log.option())
	s, streamErr := dev.NewStream()
	module, loadErr := dev.Load(t.Context(), kernels.Source("saxpy.go"))
	g, captureErr := dev.Capture(func(*accel.Stream) error { return nil })
	comms, err := accel.NewComms(t.Context(), []*accel.Device{dev})
	require.NoError(t, errors.Join(streamErr, loadErr, captureErr, err))
	require.NoError(t, errors.Join(s.Close(), module.Close(), g.Close(), comms[0].Close()))

	_, err = dev.NewStream()
	require.NoError(t, err)
	testenv.Await(t, "the one open stream to be found", func() bool {
		runtime.GC()
		return log.count("was dropped") > 0
	})
	runtime.GC()
	assert.Equal(t, 1, log.count("was dropped"))
}
