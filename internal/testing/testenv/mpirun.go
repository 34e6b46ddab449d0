package testenv

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// MPIs are the suffixes of Debian's two mpirun programs.
var MPIs = []string{"openmpi", "mpich"}

// Mpirun returns a command that runs a program as ranks on this machine, over
// loopback only. It calls [Missing] if that MPI is not installed.
func Mpirun(t testing.TB, mpi string, ranks int, program ...string) *exec.Cmd {
	t.Helper()
	args := []string{"-iface", "lo", "-hosts", "127.0.0.1", "-launcher", "fork"}
	if mpi == "openmpi" {
		args = []string{
			"--oversubscribe", "--allow-run-as-root", "--bind-to", "none",
			"--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo",
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, Program(t, "mpirun."+mpi), append(append(args, "-np", strconv.Itoa(ranks)), program...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // so that it ends its ranks
	cmd.WaitDelay = 10 * time.Second
	cmd.Env = append(os.Environ(), "UCX_TLS=self,sm", "GORACE=atexit_sleep_ms=0")
	return cmd
}
