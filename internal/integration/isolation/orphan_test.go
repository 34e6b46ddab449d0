//go:build linux

package isolation

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/internal/testing/testenv"
	"github.com/accelkit/accelkit/registry"
)

// closeMarkVar names a file that a probe's Close makes, and then never returns.
const closeMarkVar = "ISOLATION_TEST_CLOSE_MARK"

func (d *probeDevice) Close() error {
	if mark := os.Getenv(closeMarkVar); mark != "" {
		_ = os.WriteFile(mark, nil, 0o600) // the test looks for it
		time.Sleep(time.Hour)
	}
	return d.Device.Close()
}

func init() {
	// The program prints its plugin's id, and exits with a communicator open.
	roles["rank"] = func() error {
		dev, err := registry.Open(context.Background(), "probe")
		if err != nil {
			return err
		}
		fmt.Println(dev.PID())
		_, err = accel.NewComms(context.Background(), []*accel.Device{dev})
		return err
	}
}

// NCCL delivers what a rank has sent only when its communicator is destroyed.
func TestARankThatExitsHasItsDeviceClosedUnderADeadline(t *testing.T) {
	mark := filepath.Join(t.TempDir(), "closed")
	out, err := inRole(t, "rank", closeMarkVar+"="+mark).Output()
	require.NoError(t, err, "%s", out)
	plugin, err := strconv.Atoi(strings.TrimSpace(string(out)))
	require.NoError(t, err)
	testenv.Await(t, "the plugin to go", func() bool { return !testenv.ProcessRunning(plugin) })
	assert.FileExists(t, mark)
}
