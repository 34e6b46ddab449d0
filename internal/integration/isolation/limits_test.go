//go:build linux

package isolation

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/testing/testenv"
	"github.com/accelkit/accelkit/registry"
)

func useDevice(address string) error {
	dev, err := registry.Open(context.Background(), address, accel.WithLogger(hclog.NewNullLogger()))
	if err != nil {
		return err
	}
	return errors.Join(roundTrip(context.Background(), dev, 4<<20, 1), dev.Close())
}

func init() {
	// With one more descriptor to spare each time, so that every step of Open meets the limit.
	roles["descriptors"] = func() error {
		if err := errors.Join(useDevice("sim"), syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 128, Max: 128})); err != nil {
			return err
		}
		var hoard []*os.File
		for f, err := os.Open(os.DevNull); err == nil; f, err = os.Open(os.DevNull) {
			hoard = append(hoard, f)
		}
		for _, f := range hoard {
			err := useDevice("sim")
			if err == nil {
				return nil
			}
			fmt.Printf("%s: %v\n", status.Of(err).String(), err)
			_ = f.Close()
		}
		return errors.New("it never worked")
	}

	roles["address-space"] = func() error {
		var pages uint64
		text, _ := os.ReadFile("/proc/self/statm")
		if _, err := fmt.Sscan(string(text), &pages); err != nil {
			return err
		}
		limit := pages*uint64(os.Getpagesize()) + 8<<30
		if err := syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
			return err
		}
		fmt.Println(useDevice("sim,memory=1T"))
		return useDevice("sim,memory=64M")
	}

	// In a mount namespace of its own.
	roles["mounts"] = func() error {
		tmp := os.Getenv("TMPDIR")
		if err := errors.Join(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""), unix.Mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=4k")); err != nil {
			return fmt.Errorf("cannot mount: %w", err)
		}
		fmt.Println("small /dev/shm:", useDevice("sim"))
		err := unix.Mount("tmpfs", tmp, "tmpfs", unix.MS_RDONLY, "")
		fmt.Println("read-only:", useDevice("sim"))
		for _, inodes := range []int{1, 2} { // full at the socket's directory, and at the socket
			err = errors.Join(err, unix.Mount("tmpfs", tmp, "tmpfs", 0, "nr_inodes="+strconv.Itoa(inodes)))
			fmt.Printf("full at %d: %v\n", inodes, useDevice("sim"))
		}
		return err
	}
}

func TestExhaustedDescriptors(t *testing.T) {
	out, err := inRole(t, "descriptors").CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Regexp(t, `^(system: .*too many open files.*\n){3,}$`, string(out))
}

func TestAPluginOutOfDescriptorsRefusesAndGoesOn(t *testing.T) {
	dev := open(t, "sim")
	var old unix.Rlimit
	require.NoError(t, unix.Prlimit(dev.PID(), unix.RLIMIT_NOFILE, nil, &old))
	require.NoError(t, unix.Prlimit(dev.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: old.Max}, nil))
	_, err := accel.AllocHost[int32](dev, 1)
	assert.ErrorIs(t, err, status.System)
	assert.ErrorContains(t, err, "too many open files")
	require.NoError(t, unix.Prlimit(dev.PID(), unix.RLIMIT_NOFILE, &old, nil))
	assert.NoError(t, roundTrip(t.Context(), dev, 10, 1))
}

func TestAnAddressSpaceLimit(t *testing.T) {
	out, err := inRole(t, "address-space").CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Regexp(t, `the address key memory.*ulimit -v`, string(out))
}

func TestAMissingTempDir(t *testing.T) {
	t.Setenv("TMPDIR", "/no/such/dir")
	err := useDevice("sim")
	assert.ErrorIs(t, err, status.System)
	assert.ErrorContains(t, err, "TMPDIR")
	assert.Empty(t, testenv.ChildProcesses())
}

func TestAFullOrReadOnlyTempDirAndASmallDevShm(t *testing.T) {
	cmd := inRole(t, "mounts", "TMPDIR="+shortTempDir(t))
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if cmd.Process == nil || strings.HasPrefix(string(out), "cannot mount") {
		t.Skipf("this machine gives a test no mount namespace: %v %s", err, out)
	}
	require.NoError(t, err, "%s", out)
	assert.Regexp(t, `(?m)^small /dev/shm: <nil>$`, string(out))
	assert.Regexp(t, `read-only: .*TMPDIR.*read-only file system`, string(out))
	assert.Regexp(t, `full at 1: .*TMPDIR.*no space left`, string(out))
	assert.Regexp(t, `full at 2: .*no space left`, string(out))
}
