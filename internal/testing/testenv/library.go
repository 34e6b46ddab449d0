package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// Library builds C source into a shared library whose soname is its file's name, and returns path.
func Library(t testing.TB, path, source string, flags ...string) string {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the test libraries are ELF")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	args := []string{"-shared", "-fPIC", "-Wl,-soname," + filepath.Base(path), "-o", path, "-x", "c", "-", "-x", "none"}
	gcc := exec.Command(Program(t, "gcc"), append(args, flags...)...)
	gcc.Stdin = strings.NewReader(source)
	if out, err := gcc.CombinedOutput(); err != nil {
		t.Fatalf("gcc: %v\n%s", err, out)
	}
	return path
}
