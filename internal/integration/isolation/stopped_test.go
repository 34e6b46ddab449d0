//go:build linux

package isolation

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/internal/testing/testenv"
	"github.com/accelkit/accelkit/registry"
)

func init() {
	// The program and its plugin stop, with a call waiting for room and another for an answer.
	// The plugin goes on a little after the program does.
	roles["stopped"] = func() error {
		dev, err := registry.Open(context.Background(), "sim,stall=2s")
		if err != nil {
			return err
		}
		s, streamErr := dev.NewStream()
		b, err := accel.Alloc[int32](dev, 1)
		if err := errors.Join(streamErr, err, syscall.Kill(dev.PID(), syscall.SIGSTOP)); err != nil {
			return err
		}
		errs := make(chan error)
		go func() {
			var err error
			for i := 0; i < 9000 && err == nil; i++ {
				err = b.Fill(s, 1)
			}
			errs <- err
		}()
		go func() {
			_, err := accel.Alloc[int32](dev, 1<<20)
			errs <- err
		}()
		continued := make(chan os.Signal, 1)
		signal.Notify(continued, syscall.SIGCONT)
		time.Sleep(200 * time.Millisecond)
		err = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
		<-continued
		time.Sleep(100 * time.Millisecond)
		return errors.Join(err, syscall.Kill(dev.PID(), syscall.SIGCONT), <-errs, <-errs, s.Sync(context.Background()), dev.Close())
	}
}

func TestTimeSpentStoppedIsNotAStall(t *testing.T) {
	var out bytes.Buffer
	program := inRole(t, "stopped")
	program.Stdout = &out
	require.NoError(t, program.Start())
	testenv.Await(t, "the program to stop", func() bool { return testenv.ProcessState(program.Process.Pid) == "T" })
	time.Sleep(2200 * time.Millisecond)
	require.NoError(t, program.Process.Signal(syscall.SIGCONT))
	require.NoError(t, program.Wait(), "%s", &out)
}
