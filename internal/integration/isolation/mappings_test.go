//go:build linux

package isolation

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/registry"
)

func maxMapCount() (limit int, err error) {
	text, err := os.ReadFile("/proc/sys/vm/max_map_count")
	if err == nil {
		_, err = fmt.Sscan(string(text), &limit)
	}
	return limit, err
}

func init() {
	roles["mappings"] = func() error {
		limit, err := maxMapCount()
		// Most of them go to pages that cannot merge, which is quicker than buffers.
		for i := 0; i < limit-4500 && err == nil; i++ {
			_, err = unix.Mmap(-1, 0, 1, i%2*unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		}
		if err != nil {
			return err
		}
		dev, err := registry.Open(context.Background(), "sim")
		if err != nil {
			return err
		}
		var buffers []*accel.HostBuffer[uint8]
		for err == nil && len(buffers) < 4500 {
			var b *accel.HostBuffer[uint8]
			if b, err = accel.AllocHost[uint8](dev, 1); err == nil {
				buffers = append(buffers, b)
			}
		}
		fmt.Printf("%s: %v\n", status.Of(err).String(), err)
		err = roundTrip(context.Background(), dev, 4<<20, 1)
		for _, b := range buffers {
			err = errors.Join(err, b.Free())
		}
		again, allocErr := accel.AllocHost[uint8](dev, 1)
		defer runtime.KeepAlive(again)
		return errors.Join(err, allocErr, dev.Close())
	}
}

func TestHostBuffersLeaveTheProcessMappingsToRunWith(t *testing.T) {
	if limit, err := maxMapCount(); err != nil || limit > 1<<20 {
		t.Skipf("vm.max_map_count is %d (%v), which cannot be used up quickly", limit, err)
	}
	out, err := inRole(t, "mappings").CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Regexp(t, `^out-of-memory: .*alloc host.*vm.max_map_count`, string(out))
}
