// Package testenv is what tests need of their machine: programs and libraries
// that one with only Go lacks, caches of their own, and a view of its processes.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Missing skips the test and says what to install. Where ACCEL_TEST_REQUIRE=1,
// as in CI, everything is meant to be installed, and the test fails instead.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("ACCEL_TEST_REQUIRE") == "1" {
		t.Fatalf("required but missing: "+format, args...)
	}
	t.Skipf("not installed: "+format, args...)
}

// Program returns the path of a program in PATH, or calls [Missing].
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "%s", name)
	}
	return path
}

// MostlyCompilesC skips, under -short, a test whose time goes to a C compiler,
// and in which the race detector has little to see.
func MostlyCompilesC(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out tests that mostly compile C")
	}
}
