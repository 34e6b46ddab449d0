//go:build !accel_portable

package spin

import "golang.org/x/sys/unix"

// yieldThread offers the core to another process. The call is raw because the
// Go scheduler would otherwise hand our processor to a new thread meanwhile.
func yieldThread() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
