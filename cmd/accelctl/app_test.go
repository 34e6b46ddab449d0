package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/status"
)

func TestExitStatusOfACommandThatBegan(t *testing.T) {
	for err, want := range map[error]int{
		errors.New("wrong data"):                                      exitFailed,
		status.Errorf(status.InvalidArgument, "a bad address"):        exitBadInput,
		status.Errorf(status.InvalidUsage, "no place to meet"):        exitBadInput,
		&status.Error{Code: status.InvalidArgument, Family: "cuda"}:   exitFailed,
		&status.Error{Code: status.Unavailable, Family: "cuda"}:       exitUnavailable,
		fmt.Errorf("rank 1: %w", status.Errorf(status.Timeout, "5s")): exitFailed,
	} {
		assert.Equal(t, want, (&app{started: true}).exitStatus(err), "%v", err)
	}
}

// timeout(1) signals its child and then its whole process group, so the child gets two.
func TestASignalThatComesTwiceStillGetsTheDocument(t *testing.T) {
	t.Parallel()
	// The hung device keeps the program from ending before the second arrives.
	cmd := exec.CommandContext(t.Context(), "accelctl", "stress", "--json", "--device", "sim,fault=0:hang,fault=1:corrupt")
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if strings.Contains(lines.Text(), "sim:1: wrong-data") {
			for first, sent := time.Now(), 0; sent == 0 || time.Since(first) < 20*time.Millisecond; sent++ {
				_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended
				time.Sleep(time.Millisecond)
			}
		}
	}
	require.EqualError(t, cmd.Wait(), "exit status 1")
	assert.Contains(t, stdout.String(), `"error": "interrupted"`)
}

func TestCompileCanBeInterruptedWhileItReads(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "kernel.go")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	silent, err := os.OpenFile(pipe, os.O_RDWR, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = silent.Close() })
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Equal(t, exitFailed, newApp(io.Discard, io.Discard).execute(ctx, []string{"compile", "--target", "cuda", pipe}))
}
