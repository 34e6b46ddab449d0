package accel_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/drivers/sim"
	"github.com/accelkit/accelkit/internal/adapter"
	"github.com/accelkit/accelkit/internal/testing/testenv"
)

// slow is the simulator, except that its work and its releases take until the test lets them end.
type slow struct {
	driver.Driver
	workEnds, releasesEnd chan struct{}
	releasing             atomic.Int32
}

type slowDevice struct {
	adapter.Device
	*slow
}

type slowProgress struct {
	driver.Progress
	reached chan uint64
}

func (s *slow) Open(ctx context.Context, index int, o driver.Options, lost func(error)) (driver.Device, error) {
	d, err := adapter.Wrap(s.Driver).OpenAdapted(ctx, index, o, lost)
	return slowDevice{d, s}, err
}

func (d slowDevice) NewStream(ctx context.Context, o driver.StreamOptions, p driver.Progress) (driver.Handle, error) {
	reached := make(chan uint64, 1024)
	go func() {
		<-d.workEnds
		for seq := range reached {
			p.Reached(seq, driver.Interval{})
		}
	}()
	return d.Device.NewStream(ctx, o, slowProgress{p, reached})
}

func (p slowProgress) Reached(seq uint64, _ driver.Interval) { p.reached <- seq }

func (d slowDevice) Release(ctx context.Context, h driver.Handle) error {
	d.releasing.Add(1)
	<-d.releasesEnd
	return d.Device.Release(ctx, h)
}

func openSlow(t *testing.T, keys string) (*accel.Device, *slow) {
	s := &slow{Driver: sim.Driver(), workEnds: make(chan struct{}), releasesEnd: make(chan struct{})}
	drv, err := accel.NewDriver("sim,memory=64M,retry=1ms"+keys, s)
	require.NoError(t, err)
	dev, err := drv.Open(t.Context(), 0)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, dev.Close()) })
	return dev, s
}

// freeAllMemoryBehind frees a buffer as large as the device, which work on s still uses.
func freeAllMemoryBehind(t *testing.T, s *accel.Stream) {
	b := alloc[uint8](t, s.Device(), 64*mib-4096)
	require.NoError(t, b.Slice(0, 1).Fill(s, 1))
	require.NoError(t, b.Free())
}

func TestAllocWaitsForMemoryThatIsOnItsWayBack(t *testing.T) {
	t.Parallel()
	dev, driver := openSlow(t, "")
	close(driver.releasesEnd)
	first, second := newStream(t, dev), newStream(t, dev)
	hold(t, newStream(t, dev)) // another stream's need of the program does not matter
	hold(t, first)()           // nor does a hold that has been released
	require.NoError(t, second.Wait(record(t, first)))
	freeAllMemoryBehind(t, second)
	time.AfterFunc(1500*time.Millisecond, func() { close(driver.workEnds) })
	alloc[uint8](t, dev, mib)
}

func TestAllocTimesOutBehindWorkThatNeverEnds(t *testing.T) {
	t.Parallel()
	dev, s := open(t, "sim,memory=64M,strict=0,stall=2s,fault=0:hang")
	x := alloc[float32](t, dev, 1)
	require.NoError(t, s.Launch(loadSaxpy(t, dev), accel.Threads(1), 1, x, x))
	freeAllMemoryBehind(t, s)
	_, err := accel.Alloc[uint8](dev, mib)
	failsWith(t, err, status.Timeout, "no progress for 2s", "freed but still used by queued work")
	_, err = accel.Alloc[uint8](dev, 64*mib)
	failsWith(t, err, status.OutOfMemory) // it would not fit beside x
}

func TestAllocDoesNotWaitForWorkThatNeedsTheProgram(t *testing.T) {
	t.Parallel()
	ranks := newRanks(t, 2, ",memory=64M,retry=1ms")
	dev := ranks[0].c.Device()
	require.NoError(t, ranks[0].sum())
	s := newStream(t, dev)
	require.NoError(t, s.Wait(record(t, ranks[0].s)))
	freeAllMemoryBehind(t, s)
	_, err := accel.Alloc[uint8](dev, mib)
	failsWith(t, err, status.OutOfMemory, "freed but still used by queued work")
	require.NoError(t, ranks[1].sum())
	alloc[uint8](t, dev, mib)
}

func TestFewReleasesAreInTheDriverAtOnce(t *testing.T) {
	dev, driver := openSlow(t, "")
	close(driver.workEnds)
	var buffers []*accel.Buffer[uint8]
	for range 2000 {
		buffers = append(buffers, alloc[uint8](t, dev, 1))
	}
	for _, b := range buffers {
		require.NoError(t, b.Free())
	}
	failsWith(t, dev.Trim(soon(t)), status.Timeout)
	testenv.Await(t, "releases to begin", func() bool { return driver.releasing.Load() >= 32 })
	failsWith(t, dev.Trim(soon(t)), status.Timeout)
	assert.EqualValues(t, 32, driver.releasing.Load())
	close(driver.releasesEnd)
	require.NoError(t, dev.Trim(t.Context()))
	assert.Zero(t, dev.MemoryStats().Held)
}
