//go:build linux

package isolation

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/testing/testenv"
	"github.com/accelkit/accelkit/registry"
)

func init() {
	// The program prints the ids of its plugin and of that one's child, waits for Ctrl-C, and then uses the device.
	roles["program"] = func() error {
		interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt)
		defer stop()
		dev, err := registry.Open(context.Background(), "probe")
		if err != nil {
			return err
		}
		child, err := dev.Control(context.Background(), "spawn")
		if err != nil {
			return err
		}
		fmt.Println(dev.PID(), child)
		<-interrupted.Done()
		if pid, _ := strconv.Atoi(child); !testenv.ProcessRunning(pid) {
			return fmt.Errorf("Ctrl-C reached the plugin's group")
		}
		return roundTrip(context.Background(), dev, 100, 1)
	}
}

func TestAProgramLeavesNothingHoweverItEnds(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			tmp := shortTempDir(t)
			program := inRole(t, "program", "TMPDIR="+tmp)
			program.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // as a terminal's foreground job
			out, err := program.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, program.Start())
			var plugin, child int
			_, err = fmt.Fscan(out, &plugin, &child)
			require.NoError(t, err)

			require.NoError(t, syscall.Kill(-program.Process.Pid, signal))
			if err := program.Wait(); signal == syscall.SIGINT {
				require.NoError(t, err, "the program must still have its device after Ctrl-C")
			}
			testenv.Await(t, "the plugin and its child to go", func() bool { return !testenv.ProcessRunning(plugin) && !testenv.ProcessRunning(child) })
			left, _ := os.ReadDir(tmp)
			assert.Empty(t, left)
		})
	}
}

func TestAPluginOutlastsASupervisorsSIGTERM(t *testing.T) {
	dev := open(t, "sim")
	require.NoError(t, syscall.Kill(dev.PID(), syscall.SIGTERM))
	assert.NoError(t, roundTrip(t.Context(), dev, 1<<20, 1))
}

func TestAKilledPluginIsDeviceLostToEveryCall(t *testing.T) {
	ctx := t.Context()
	dev, neighbour := open(t, "probe"), open(t, "sim:1")
	child, _ := strconv.Atoi(ask(t, dev, "spawn")) // holds the plugin's stderr open
	s, err := dev.NewStream()
	require.NoError(t, err)
	b, err := accel.Alloc[int32](dev, 4)
	require.NoError(t, err)
	_, err = s.Hold()
	require.NoError(t, err)
	require.NoError(t, b.Fill(s, 1))
	event, err := s.Record()
	require.NoError(t, err)
	waiting := make(chan error)
	go func() { waiting <- s.Sync(ctx) }()

	require.NoError(t, syscall.Kill(dev.PID(), syscall.SIGKILL))
	lost := <-waiting
	require.ErrorIs(t, lost, status.DeviceLost)
	assert.ErrorContains(t, lost, fmt.Sprintf("pid %d): device lost: the plugin was ended by signal 9", dev.PID()))
	assert.Contains(t, fmt.Sprint(status.From(lost).Recent), "fill 16 B at end_test.go")
	<-dev.Done()

	errOf := func(_ any, err error) error { return err }
	for _, err := range []error{
		dev.Err(), b.Fill(s, 1), b.Write(ctx, s, make([]int32, 4)), b.Read(ctx, s, make([]int32, 4)), event.Sync(ctx),
		errOf(event.Query()), errOf(s.Record()), errOf(dev.NewStream()), errOf(dev.Health(ctx)),
		errOf(accel.Alloc[int8](dev, 1)), errOf(accel.AllocHost[int8](dev, 1)), errOf(dev.Load(ctx, accel.Go("a.go", ""))), b.Free(),
	} {
		assert.Same(t, lost, err)
	}
	assert.NoError(t, dev.Close())
	testenv.Await(t, "the plugin's child to go", func() bool { return !testenv.ProcessRunning(child) })
	assert.NoError(t, roundTrip(ctx, neighbour, 100, 1))
	assert.NoError(t, roundTrip(ctx, open(t, "probe"), 100, 1))
}

func TestACrashCarriesThePluginsLastWords(t *testing.T) {
	dev := open(t, "probe", accel.WithLogger(hclog.NewNullLogger()))
	_, err := dev.Control(t.Context(), "panic boom")
	require.ErrorIs(t, err, status.DeviceLost)
	assert.ErrorContains(t, err, "exited with status 2: panic: boom")
	assert.NotContains(t, err.Error(), "\n")
	assert.Contains(t, strings.Join(status.From(err).Stderr, "\n"), "probeDevice")
}

func TestADriversPanicIsAnErrorInProcessToo(t *testing.T) {
	dev := open(t, "probe,inprocess=1")
	_, err := dev.Control(t.Context(), "panic-here boom")
	assert.ErrorIs(t, err, status.Internal)
	assert.ErrorContains(t, dev.Err(), "the driver panicked: boom")
}

func TestAFrozenPluginHangsNoCall(t *testing.T) {
	dev := open(t, "sim,stall=300ms")
	s, err := dev.NewStream()
	require.NoError(t, err)
	b, err := accel.Alloc[int32](dev, 4)
	require.NoError(t, err)
	freeze(t, dev)

	require.NoError(t, b.Fill(s, 1))
	assert.ErrorIs(t, s.Sync(soon(t)), context.DeadlineExceeded)
	assert.ErrorIs(t, b.Read(soon(t), s, make([]int32, 4)), context.DeadlineExceeded)
	_, err = dev.Health(soon(t))
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	_, err = accel.Alloc[int32](dev, 1000)
	assert.ErrorIs(t, err, status.Timeout)
	assert.ErrorContains(t, err, "no progress for 300ms")
	for err = nil; err == nil; {
		err = b.Fill(s, 2)
	}
	assert.ErrorIs(t, err, status.Timeout)

	// A timeout stops the wait, not the work.
	require.NoError(t, syscall.Kill(dev.PID(), syscall.SIGCONT))
	got := make([]int32, 4)
	require.NoError(t, b.Read(t.Context(), s, got))
	assert.Equal(t, []int32{2, 2, 2, 2}, got)

	freeze(t, dev)
	require.NoError(t, dev.Close(), "Close fails if it runs out of time")
	testenv.Await(t, "the plugin to go", func() bool { return !testenv.ProcessRunning(dev.PID()) })
}

func TestAPluginThatStaysFrozenIsLost(t *testing.T) {
	t.Parallel()
	dev := open(t, "sim,stall=1s")
	s, err := dev.NewStream()
	require.NoError(t, err)
	freeze(t, dev)
	_, err = s.Record()
	require.NoError(t, err)
	err = s.Sync(context.Background())
	assert.ErrorIs(t, err, status.DeviceLost)
	assert.ErrorContains(t, err, "frozen")
}

func TestAnIdlePluginIsNotTakenForFrozen(t *testing.T) {
	t.Parallel()
	dev := open(t, "sim,stall=1s")
	time.Sleep(6500 * time.Millisecond)
	assert.NoError(t, dev.Err())
}

func TestNonsenseFromAPluginIsAnError(t *testing.T) {
	dev := open(t, "probe")
	_, err := dev.Control(t.Context(), "succeed-as-error")
	assert.Equal(t, status.Unknown, status.Of(err))

	s, err := dev.NewStream()
	require.NoError(t, err)
	_, err = s.Hold()
	require.NoError(t, err)
	_, _ = dev.Control(t.Context(), "report-the-future") // which the failure may overtake
	assert.ErrorIs(t, s.Sync(t.Context()), status.DeviceLost)
	assert.Contains(t, awaitFailure(t, dev).Text, "reported the end of command")
}
