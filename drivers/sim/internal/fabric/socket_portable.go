//go:build !linux || accel_portable

package fabric

import (
	"net"
	"os"
	"path/filepath"
)

// listen opens a socket in a directory that only this user can enter.
func listen(string) (l *net.UnixListener, remove func(), err error) {
	parent := os.TempDir()
	if len(parent) > 70 { // a socket's path has about 100 bytes
		parent = "/tmp"
	}
	dir, err := os.MkdirTemp(parent, "accelkit-")
	if err != nil {
		return nil, nil, err
	}
	remove = func() { _ = os.RemoveAll(dir) }
	if l, err = net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, "s")}); err != nil {
		remove()
		return nil, nil, err
	}
	return l, remove, nil
}

// sameUser is true of whoever got through the directory.
func sameUser(*net.UnixConn) bool { return true }

// machineID is unknown here, so hosts are told apart by name.
func machineID() string { return "" }
