package testenv

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// WithFullDisk runs f while no file can be written past so many bytes. The limit is the whole
// process's, so the test must not be parallel.
func WithFullDisk(t testing.TB, bytes uint64, f func()) {
	t.Helper()
	var old syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: bytes, Max: old.Max}))
	defer func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }()
	f()
}
