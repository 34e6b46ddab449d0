package double

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/accelkit/accelkit/conformance"
	"github.com/accelkit/accelkit/internal/native"
	"github.com/accelkit/accelkit/internal/testenv"
)

// New builds a double that lasts as long as the test, which it skips on a machine that cannot.
func New(t testing.TB, v *Vendor, c Config) Double {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the double needs Linux")
	}
	testenv.Program(t, "gcc")
	testenv.Program(t, "g++")
	// Not t.TempDir, whose name may have the commas and equal signs of a subtest's.
	dir, err := os.MkdirTemp("", "double")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	d, err := Build(dir, v, c)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// Main runs a package's tests with a module cache of their own, through which
// they and their plugins compile each module once. It returns the exit status.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "modules")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	_ = os.Setenv("ACCEL_CACHE", dir)
	return m.Run()
}

// call calls one of the functions that the double has for tests, in this process.
func (d Double) call(t testing.TB, name string, args ...uintptr) int {
	t.Helper()
	lib, err := native.Open(native.Search{Title: "the double", Path: filepath.Join(d.Dir, "libdouble.so")})
	if err != nil {
		t.Fatal(err)
	}
	return lib.Func(name).Call(args...)
}

// Objects counts what this process has taken from the double and not given back.
func (d Double) Objects(t testing.TB) int { return d.call(t, "double_objects") }

// SkipSeconds moves on the clock of the double in this process.
func (d Double) SkipSeconds(t testing.TB, seconds int) {
	d.call(t, "double_skip_seconds", uintptr(seconds))
}

// Conform runs the conformance suite at an address, and returns the cases that were skipped.
func Conform(t *testing.T, address string, opts ...conformance.Option) (skipped []string) {
	t.Helper()
	report, err := conformance.Run(t.Context(), address, opts...)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range report.Cases {
		t.Logf("%s %s in %.2f s", c.Result, c.Name, c.Seconds)
		switch c.Result {
		case conformance.Fail:
			t.Errorf("%s: %s", c.Name, c.Detail)
		case conformance.Skip:
			skipped = append(skipped, c.Name)
		}
	}
	return skipped
}
