//go:build linux

package isolation

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/testing/testenv"
)

// A service's deadlines fall before, in and after the plugin's reply.
func TestCallsThatRunOutOfTimeLeaveNothingInThePlugin(t *testing.T) {
	dev := open(t, "sim")
	x, err := accel.Alloc[uint8](dev, 1)
	require.NoError(t, err)
	source := accel.Go("k.go", `package k
import "github.com/accelkit/accelkit/accel/kernel"
func K(t kernel.Thread) {}`)
	held := func() (objects, descriptors int) {
		health, err := dev.Health(t.Context())
		require.NoError(t, err)
		open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", dev.PID()))
		require.NoError(t, err)
		return health.Objects, len(open)
	}
	objects, descriptors := held()

	for name, use := range map[string]func(context.Context) error{
		"a stream's first Write": func(ctx context.Context) error {
			s, err := dev.NewStream()
			require.NoError(t, err)
			defer func() { require.NoError(t, errors.Join(s.Sync(t.Context()), s.Close())) }() // or the streams would race
			return x.Write(ctx, s, []uint8{1})
		},
		"Load": func(ctx context.Context) error {
			module, err := dev.Load(ctx, source)
			require.NoError(t, module.Close())
			return err
		},
	} {
		// The limit climbs until a call makes it, and so keeps crossing the time that one takes.
		for limit, made := time.Microsecond, 0; made < 20; limit += limit / 8 {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			if err := use(ctx); err == nil {
				limit, made = limit/4+time.Microsecond, made+1
			} else {
				require.ErrorIs(t, err, status.Timeout, name)
			}
			cancel()
		}
		testenv.Await(t, "the plugin to let go of what "+name+" abandoned", func() bool {
			o, d := held()
			return o == objects && d <= descriptors
		})
	}
}

func TestCancellingACallEndsItInThePlugin(t *testing.T) {
	dev := open(t, "probe")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error)
	go func() {
		_, err := dev.Load(ctx, accel.Native("blob", "endless", []byte{0}))
		ended <- err
	}()
	testenv.Await(t, "the load to begin", func() bool { return ask(t, dev, "stuck") == "1" })
	cancel()
	assert.ErrorIs(t, <-ended, status.Canceled)
	testenv.Await(t, "the load to end", func() bool { return ask(t, dev, "stuck") == "0" })
}
