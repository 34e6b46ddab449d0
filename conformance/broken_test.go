package conformance_test

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/conformance"
	"github.com/accelkit/accelkit/drivers/sim"
	"github.com/accelkit/accelkit/internal/adapter"
	"github.com/accelkit/accelkit/registry"
)

// sound is a simulated device that works, for a broken one to embed.
type sound interface {
	driver.Device
	driver.Loader
	driver.Communicator
	driver.SymmetricAllocator
}

// brokenDriver is the simulator with one deliberate bug, and the case that must catch it.
type brokenDriver struct {
	name, caughtBy string
	// command changes each command on its way in, and device anything else. Either may be nil.
	command func(c *driver.Command)
	device  func(d sound) driver.Device
	// timeout, if set, shortens a case that has to wait for the bug to show.
	timeout time.Duration
}

func TestEachBrokenDriverIsCaught(t *testing.T) {
	for _, broken := range slices.Concat(
		brokenMemory,
		brokenStreams,
		brokenCollectives,
		brokenKernels,
	) {
		t.Run(broken.name, func(t *testing.T) {
			t.Parallel()
			report, err := conformance.Run(t.Context(), register(broken), only("^"+regexp.QuoteMeta(broken.caughtBy)+"$"),
				conformance.WithTimeout(cmp.Or(broken.timeout, time.Minute)))
			require.NoError(t, err)
			require.Equal(t, 1, report.Failed, "%+v", report.Cases)
			require.NotContains(t, report.Cases[0].Detail, "hung", "the case must see the bug, not just wait")
			t.Log(report.Cases[0].Detail)
		})
	}
}

var registered atomic.Int32

// register returns the address of a broken driver. Strict mode is off, so that it is the case that finds the bug.
func register(b brokenDriver) string {
	name := fmt.Sprint("broken", registered.Add(1))
	registry.Register(name, breaker{sim.Driver(), b})
	return name + ":0,strict=0,retry=0s"
}

type breaker struct {
	driver.Driver
	brokenDriver
}

func (b breaker) Open(ctx context.Context, index int, o driver.Options, lost func(error)) (driver.Device, error) {
	var d sound
	d, err := adapter.Wrap(b.Driver).OpenAdapted(ctx, index, o, lost)
	if err != nil {
		return nil, err
	}
	if d = (tampered{d, b.command}); b.device != nil {
		return b.device(d), nil
	}
	return d, nil
}

type tampered struct {
	sound
	change func(*driver.Command)
}

func (d tampered) Submit(stream driver.Handle, commands []driver.Command) {
	for i := range commands {
		var own [1]driver.Command
		if own[0].Set(&commands[i]); d.change != nil {
			d.change(&own[0])
		}
		d.sound.Submit(stream, own[:])
	}
}

// drop turns a command into one that does nothing and still takes its number.
func drop(c *driver.Command) { *c = driver.Command{Kind: driver.Wait, Timed: c.Timed} }
