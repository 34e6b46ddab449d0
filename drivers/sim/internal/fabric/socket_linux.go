//go:build !accel_portable

package fabric

import (
	"net"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// listen opens an abstract socket, which leaves nothing on disk however the process ends.
func listen(name string) (l *net.UnixListener, remove func(), err error) {
	l, err = net.ListenUnix("unix", &net.UnixAddr{Name: "@accelkit-" + name})
	return l, func() {}, err
}

// sameUser asks the kernel who is at the other end, since an abstract socket has no permissions.
func sameUser(conn *net.UnixConn) bool {
	raw, err := conn.SyscallConn()
	if err != nil {
		return false
	}
	same := false
	err = raw.Control(func(fd uintptr) {
		cred, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
		same = err == nil && int(cred.Uid) == os.Geteuid()
	})
	return err == nil && same
}

// machineID tells apart hosts that have one name. It is empty if unknown.
func machineID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}
