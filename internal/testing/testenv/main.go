package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// Main runs a package's tests with caches of their own, through which they and
// their plugins compile each module once. It returns the exit status.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "caches")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	_ = os.Setenv("ACCEL_CACHE", filepath.Join(dir, "modules"))
	_ = os.Setenv("POCL_CACHE_DIR", filepath.Join(dir, "pocl"))
	return m.Run()
}
