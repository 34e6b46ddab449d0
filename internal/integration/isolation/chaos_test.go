//go:build linux

package isolation

import (
	"context"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/testing/testenv"
	"github.com/accelkit/accelkit/registry"
)

// leaveNoTrace checks, when the test ends, that the process is back where it is now.
func leaveNoTrace(t *testing.T) {
	require.NoError(t, open(t, "sim").Close()) // the runtime opens its poller once, for good
	census := func() [3]int {
		return [3]int{testenv.CountEntries("fd"), len(testenv.Mappings("accel-")), len(testenv.ChildProcesses())}
	}
	goroutines, before := goleak.IgnoreCurrent(), census()
	t.Cleanup(func() {
		testenv.Await(t, "descriptors, mappings and processes to go", func() bool {
			now := census()
			return now[0] <= before[0] && now[1] <= before[1] && now[2] <= before[2]
		})
		goleak.VerifyNone(t, goroutines)
	})
}

// hammer uses a device from several goroutines until it fails or ctx ends, and returns their errors.
func hammer(ctx context.Context, dev *accel.Device, random *rand.Rand) (wait func() []error) {
	errs := make([]error, 4)
	var workers sync.WaitGroup
	for i := range errs {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		workers.Go(func() {
			for errs[i] == nil {
				errs[i] = roundTrip(ctx, dev, 1+own.IntN(1<<own.IntN(20)), own.Int32())
			}
		})
	}
	return func() []error {
		workers.Wait()
		return errs
	}
}

func TestPluginsDieAtRandomUnderLoad(t *testing.T) {
	leaveNoTrace(t)
	random := rand.New(rand.NewPCG(*seed, 1))
	bystander := open(t, "sim:1")
	var noticed []time.Duration
	for round := range *rounds {
		dev, err := registry.Open(t.Context(), "sim", accel.WithLogger(hclog.NewNullLogger()))
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		wait := hammer(ctx, dev, random)
		time.Sleep(time.Duration(random.Int64N(int64(15 * time.Millisecond))))

		signal := []syscall.Signal{syscall.SIGKILL, syscall.SIGABRT, syscall.SIGSTOP}[random.IntN(3)]
		struck, want := time.Now(), status.DeviceLost
		require.NoError(t, syscall.Kill(dev.PID(), signal))
		if signal == syscall.SIGSTOP {
			want = status.Canceled
			time.AfterFunc(5*time.Millisecond, cancel)
		} else {
			<-dev.Done()
			noticed = append(noticed, time.Since(struck))
		}
		require.NoError(t, roundTrip(t.Context(), bystander, 1000, int32(round)))
		if signal == syscall.SIGSTOP && round%8 != 0 {
			// A call with no context waits out the stall time, so end that as an operator would.
			<-ctx.Done()
			require.NoError(t, syscall.Kill(dev.PID(), syscall.SIGKILL))
			<-dev.Done()
		}
		if signal != syscall.SIGSTOP || round%8 != 0 {
			require.ErrorIs(t, dev.Err(), status.DeviceLost)
		}
		require.NoError(t, dev.Close())
		for _, err := range wait() {
			require.NotErrorIs(t, err, errWrongData)
			require.Contains(t, []status.Code{want, status.Of(dev.Err())}, status.Of(err), "round %d, %v: %v", round, signal, err)
		}
		cancel()
	}
	if slices.Sort(noticed); len(noticed) > 0 {
		t.Logf("%d deaths were noticed in a median of %v, 99%% within %v, and at worst %v",
			len(noticed), noticed[len(noticed)/2], noticed[len(noticed)*99/100], noticed[len(noticed)-1])
	}
}

// TestScribblingOnTheRingsCannotCrashTheProgram writes what a wild pointer in a plugin might.
func TestScribblingOnTheRingsCannotCrashTheProgram(t *testing.T) {
	leaveNoTrace(t)
	memory, err := os.OpenFile("/proc/self/mem", os.O_RDWR, 0)
	require.NoError(t, err)
	defer memory.Close() //nolint:errcheck // Nothing is buffered.
	random, failures := rand.New(rand.NewPCG(*seed, 2)), 0
	for range *rounds {
		dev, err := registry.Open(t.Context(), "sim", accel.WithLogger(hclog.NewNullLogger()))
		require.NoError(t, err)
		rings := testenv.Mappings("accel-rings")
		require.Len(t, rings, 1)
		size := rings[0].End - rings[0].Start
		wait := hammer(t.Context(), dev, random)
		for i := 0; i < 40 && dev.Err() == nil; i++ {
			time.Sleep(200 * time.Microsecond)
			noise := make([]byte, 1+random.IntN(2000))
			for i := range noise {
				noise[i] = byte(random.Uint32() >> random.IntN(32))
			}
			// The counters, and the first bytes of data, of either pipe.
			_, _ = memory.WriteAt(noise, rings[0].Start+random.Int64N(2)*size/2+random.Int64N(6000)*random.Int64N(4)/3)
		}
		select {
		case <-dev.Done():
			failures++
			require.Error(t, dev.Err())
			require.NoError(t, dev.Close())
		case <-time.After(20 * time.Millisecond):
			if dev.Close() != nil { // the noise struck, and no call had noticed
				failures++
			}
		}
		wait()
	}
	assert.Positive(t, failures, "the noise never struck")
}

func TestTenThousandWaitersHoldNoThreadEach(t *testing.T) {
	dev := open(t, "sim")
	s, err := dev.NewStream()
	require.NoError(t, err)
	release, err := s.Hold()
	require.NoError(t, err)
	event, err := s.Record()
	require.NoError(t, err)

	const waiters = 10_000
	threads, goroutines := testenv.CountEntries("task"), runtime.NumGoroutine()
	var all sync.WaitGroup
	for i := range waiters {
		all.Go(func() {
			if i%2 == 0 {
				assert.NoError(t, s.Sync(t.Context()))
			} else {
				assert.NoError(t, event.Sync(t.Context()))
			}
		})
	}
	require.Greater(t, runtime.NumGoroutine(), goroutines+waiters*9/10)
	require.NoError(t, roundTrip(t.Context(), dev, 100, 1), "beside them")
	time.Sleep(100 * time.Millisecond)
	release()
	all.Wait()
	assert.Less(t, testenv.CountEntries("task"), threads+runtime.NumCPU()+20, "Go keeps every thread that it ever started")
}
