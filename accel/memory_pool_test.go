package accel_test

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/testing/testenv"
	"github.com/accelkit/accelkit/registry"
)

const mib = 1 << 20

func TestFreedMemoryIsReusedOnlyAfterItsWork(t *testing.T) {
	bothWays(t, func(t *testing.T, keys string) {
		dev, s := open(t, "sim"+keys)
		busy := alloc[uint8](t, dev, mib)
		release := hold(t, s)
		require.NoError(t, busy.Fill(s, 1))
		require.NoError(t, busy.Free())
		alloc[uint8](t, dev, mib)
		assert.Equal(t, accel.MemoryStats{InUse: mib, PeakInUse: mib, Buffers: 1, Cached: mib, Held: 2 * mib, Misses: 2}, dev.MemoryStats())

		release()
		require.NoError(t, s.Sync(t.Context()))
		alloc[uint8](t, dev, mib/2) // would waste half
		alloc[float32](t, dev, mib/4-1000)
		stats := dev.MemoryStats()
		assert.Equal(t, [3]int64{1, 3, 0}, [3]int64{stats.Hits, stats.Misses, stats.Cached})
	})
}

func TestRecycledMemoryCountsAsUnwritten(t *testing.T) {
	dev, s := open(t, "sim")
	old := alloc[int32](t, dev, 64)
	require.NoError(t, old.Fill(s, 1))
	require.NoError(t, s.Sync(t.Context()))
	require.NoError(t, old.Free())
	fresh := alloc[int32](t, dev, 64)
	require.EqualValues(t, 1, dev.MemoryStats().Hits)
	failsWith(t, fresh.Read(t.Context(), s, make([]int32, 64)), status.InvalidUsage, "written")
}

func TestOutOfMemoryGivesBackWaitsAndExplains(t *testing.T) {
	dev, s := open(t, "sim,memory=64M,retry=1ms")
	require.NoError(t, alloc[uint8](t, dev, 40*mib).Free())
	pending := alloc[uint8](t, dev, 64*mib) // fits only once the pool has given the first back
	release := hold(t, s)
	require.NoError(t, pending.Slice(0, 1).Fill(s, 1))
	require.NoError(t, pending.Free())
	time.AfterFunc(20*time.Millisecond, release)
	large, err := accel.Alloc[uint8](dev, 30*mib) // and this once the fill has ended
	require.NoError(t, err)
	alloc[uint8](t, dev, 10*mib)

	_, err = accel.Alloc[uint8](dev, 32*mib)
	e := failureOf(t, err, status.OutOfMemory, "SIM_ERROR_OUT_OF_MEMORY", "asked for 32 MiB, with 40 MiB in use in 2 buffers, 0 B cached",
		"24 MiB free", "30 MiB at memory_pool_test.go:", "10 MiB at setup_test.go:")
	assert.NotContains(t, e.Error(), "\n")
	assert.True(t, e.Transient)
	_, err = accel.Alloc[uint8](dev, 65*mib)
	assert.False(t, failureOf(t, err, status.OutOfMemory).Transient, "it is more than the device has")
	require.NoError(t, large.Free())
	alloc[uint8](t, dev, 32*mib)
}

func TestOutOfMemoryWaitsOnlyABoundedTime(t *testing.T) {
	dev, s := open(t, "sim,memory=64M,retry=1ms")
	stuck := alloc[uint8](t, dev, 64*mib)
	hold(t, s)
	require.NoError(t, stuck.Slice(0, 1).Fill(s, 1))
	require.NoError(t, stuck.Free())
	_, err := accel.Alloc[uint8](dev, mib)
	failsWith(t, err, status.OutOfMemory, "64 MiB freed but still used by queued work")
}

func TestTrimGivesTheDriverItsMemory(t *testing.T) {
	dev, _ := open(t, "sim,memory=64M")
	require.NoError(t, alloc[uint8](t, dev, 16*mib).Free())
	require.NoError(t, dev.Trim(t.Context()))
	health, err := dev.Health(t.Context())
	require.NoError(t, err)
	assert.Equal(t, accel.Health{FreeBytes: 64 * mib, TotalBytes: 64 * mib, Objects: 1}, health)
	assert.Zero(t, dev.MemoryStats().Held)
}

func TestALongRandomMixStaysNearItsPeak(t *testing.T) {
	dev, _ := open(t, "sim,inprocess=1,strict=0,memory=256G")
	random := rand.New(rand.NewPCG(9, 9))
	live := make([]*accel.Buffer[uint8], 48)
	worst := 0.0
	for step := range 10_000 {
		// The sizes drift, as a job's do between its phases.
		i, size := random.IntN(len(live)), 1+random.IntN(1<<(8+random.IntN(12)+step/500%9))
		if live[i] != nil {
			require.NoError(t, live[i].Free())
		}
		var err error
		live[i], err = accel.Alloc[uint8](dev, size)
		require.NoError(t, err)
		var held int64
		peak := dev.MemoryStats().PeakInUse
		// On a busy machine an Alloc may return before the driver has what it evicted.
		testenv.Await(t, "the driver's memory to come within the bound", func() bool {
			health, err := dev.Health(t.Context())
			require.NoError(t, err)
			held = health.TotalBytes - health.FreeBytes
			return held <= peak+peak/4+64*mib
		})
		worst = max(worst, float64(held-64*mib)/float64(peak))
	}
	stats := dev.MemoryStats()
	t.Logf("held at most 64 MiB and %.3f of the peak in use; %d hits and %d misses", worst, stats.Hits, stats.Misses)
	assert.Greater(t, stats.Hits, stats.Misses)
	runtime.KeepAlive(live)
}

type logged struct {
	sync.Mutex
	text bytes.Buffer
}

func (l *logged) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(p)
}

func (l *logged) count(words string) int {
	l.Lock()
	defer l.Unlock()
	return strings.Count(l.text.String(), words)
}

func TestADroppedBufferIsLoggedAndReclaimed(t *testing.T) {
	var log logged
	dev, s := open(t, "sim", accel.WithLogger(hclog.New(&hclog.LoggerOptions{Output: &log})))
	drop := func(n int) *accel.Buffer[uint8] {
		b, err := accel.Alloc[uint8](dev, n)
		require.NoError(t, err)
		return b
	}
	require.NoError(t, drop(mib).Free())
	drop(mib) // the same memory, from the pool
	view := drop(2*mib).Slice(0, 1)
	require.NoError(t, drop(3*mib).Free())
	_, err := accel.AllocHost[uint8](dev, 4)
	require.NoError(t, err)

	require.Eventually(t, func() bool {
		runtime.GC()
		return log.count("dropped without Free") == 2 && dev.MemoryStats().Buffers == 1
	}, 20*time.Second, 5*time.Millisecond)
	assert.Equal(t, 1, log.count(`a buffer was dropped without Free: size="1 MiB" allocated=memory_pool_test.go:`))
	assert.Equal(t, 1, log.count(`a host buffer was dropped without Free: size="4 B" allocated=memory_pool_test.go:`))
	assert.NoError(t, view.Fill(s, 1), "a view keeps its buffer")
}

func TestAClosedDeviceIsCollected(t *testing.T) {
	closed := func() weak.Pointer[accel.Device] {
		dev, err := registry.Open(t.Context(), "sim")
		require.NoError(t, err)
		b, err := accel.Alloc[uint8](dev, mib)
		require.NoError(t, err)
		require.NoError(t, b.Free())
		require.NoError(t, dev.Close())
		return weak.Make(dev)
	}()
	testenv.Await(t, "the device to be collected", func() bool {
		runtime.GC()
		return closed.Value() == nil
	})
}
