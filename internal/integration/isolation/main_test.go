//go:build linux

package isolation

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/drivers/sim"
	"github.com/accelkit/accelkit/internal/adapter"
	"github.com/accelkit/accelkit/internal/plugin"
	"github.com/accelkit/accelkit/internal/testing/testenv"
	"github.com/accelkit/accelkit/registry"
)

var (
	rounds = flag.Int("rounds", 30, "rounds of each seeded test")
	seed   = flag.Uint64("seed", 1, "seed of the seeded tests")
)

// openInInit is what a package's init got when it opened a device inside a plugin.
var openInInit error

func init() {
	if plugin.RequestedDriver() != "" {
		fmt.Println("a library's banner|1|2|3|4") // before the handshake, and shaped like one
		_, openInInit = registry.Open(context.Background(), "sim,inprocess=1")
	}
	registry.Register("probe", probe{sim.Driver()})
}

// roles are what this binary does as a program of its own, by the variable roleVar.
var roles = map[string]func() error{}

const roleVar = "ISOLATION_TEST_ROLE"

func TestMain(m *testing.M) {
	if plugin.RequestedDriver() != "" { // under a name that init does not register
		registry.Serve(plugin.RequestedDriver(), probe{sim.Driver()})
	}
	if role := roles[os.Getenv(roleVar)]; role != nil {
		if err := role(); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	os.Exit(m.Run())
}

func inRole(t *testing.T, role string, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), self(t))
	cmd.Env = append(append(os.Environ(), roleVar+"="+role, "GORACE=atexit_sleep_ms=0"), env...)
	return cmd
}

func self(t *testing.T) string {
	path, err := os.Executable()
	require.NoError(t, err)
	return path
}

// probe is the simulator, with requests that look around its process or misbehave in it.
type probe struct{ driver.Driver }

func (p probe) Open(ctx context.Context, index int, o driver.Options, lost func(error)) (driver.Device, error) {
	d, err := adapter.Wrap(p.Driver).OpenAdapted(ctx, index, o, lost)
	if err != nil {
		return nil, err
	}
	return &probeDevice{Device: d, options: o}, nil
}

type probeDevice struct {
	adapter.Device
	options  driver.Options
	progress driver.Progress // of the newest stream
	loaded   int
	stuck    atomic.Int32 // loads that wait for their context to end
}

func (d *probeDevice) NewStream(ctx context.Context, o driver.StreamOptions, p driver.Progress) (driver.Handle, error) {
	d.progress = p
	return d.Device.NewStream(ctx, o, p)
}

func (d *probeDevice) Info() driver.Info {
	info := d.Device.Info()
	info.Formats = append(info.Formats, "blob")
	return info
}

func (d *probeDevice) Load(ctx context.Context, sources []driver.Source) (driver.Handle, error) {
	if sources[0].Format != "blob" {
		return d.Device.Load(ctx, sources)
	}
	if sources[0].Name == "endless" {
		d.stuck.Add(1)
		defer d.stuck.Add(-1)
		<-ctx.Done()
		return 0, ctx.Err()
	}
	d.loaded = len(sources[0].Data)
	return d.Alloc(ctx, 1)
}

func (d *probeDevice) Control(ctx context.Context, request string) (string, error) {
	verb, argument, _ := strings.Cut(request, " ")
	switch verb {
	case "getenv":
		return os.Getenv(argument), nil
	case "shell":
		out, err := exec.CommandContext(ctx, "/bin/sh", "-c", argument).Output()
		return string(out), err
	case "spawn":
		child := exec.Command("/bin/sleep", "600")
		child.Stderr = os.Stderr
		err := child.Start()
		return fmt.Sprint(child.Process.Pid), err
	case "loaded":
		return fmt.Sprint(d.loaded), nil
	case "stuck":
		return fmt.Sprint(d.stuck.Load()), nil
	case "open-in-init":
		return "", openInInit
	case "print":
		fmt.Println(argument + " on stdout")
		fmt.Fprintln(os.Stderr, argument+" on stderr")
		d.options.Logger.Info(argument+" in the log", "answer", 42)
	case "panic-here":
		panic(argument)
	case "panic":
		go panic(argument)
		time.Sleep(testenv.Patience)
	case "race":
		shared, done := 0, make(chan struct{})
		go func() { shared++; close(done) }()
		shared++
		<-done
	case "report-the-future":
		d.progress.Reached(1<<40, driver.Interval{})
	case "succeed-as-error":
		return "", &status.Error{Code: status.OK}
	default:
		return d.Device.Control(ctx, request)
	}
	return "", nil
}

func open(t *testing.T, address string, opts ...accel.Option) *accel.Device {
	t.Helper()
	dev, err := registry.Open(t.Context(), address, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, dev.Close()) })
	return dev
}

func ask(t *testing.T, dev *accel.Device, request string) string {
	t.Helper()
	answer, err := dev.Control(t.Context(), request)
	require.NoError(t, err)
	return answer
}

func freeze(t *testing.T, dev *accel.Device) {
	require.NoError(t, syscall.Kill(dev.PID(), syscall.SIGSTOP))
	testenv.Await(t, "the plugin to stop", func() bool { return testenv.ProcessState(dev.PID()) == "T" })
}

func awaitFailure(t *testing.T, dev *accel.Device) *status.Error {
	t.Helper()
	testenv.Await(t, "the device to fail", func() bool { return dev.Err() != nil })
	return status.From(dev.Err())
}

func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

var errWrongData = errors.New("wrong data was reported as right")

// roundTrip sends n values that depend on salt through the device, and checks them.
func roundTrip(ctx context.Context, dev *accel.Device, n int, salt int32) (err error) {
	step := func(e error) { err = errors.Join(err, e) }
	s, err := dev.NewStream()
	if err != nil {
		return err
	}
	defer s.Close() //nolint:errcheck // It is live.
	a, err := accel.Alloc[int32](dev, n)
	if err != nil {
		return err
	}
	defer a.Free() //nolint:errcheck // The device may have failed, as the caller then learns.
	host, err := accel.AllocHost[int32](dev, n)
	if err != nil {
		return err
	}
	defer host.Free() //nolint:errcheck // As above.

	want, got := make([]int32, n), make([]int32, n)
	for i := range want {
		want[i] = salt + int32(i)
	}
	step(a.Write(ctx, s, want))
	step(accel.Copy(s, host, a))
	step(a.Fill(s, 0))
	step(accel.Copy(s, a, host))
	if step(a.Read(ctx, s, got)); err != nil {
		return err
	}
	if !slices.Equal(got, want) || !slices.Equal(host.Data(), want) {
		return errWrongData
	}
	return nil
}
