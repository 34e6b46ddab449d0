package registry

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/accelkit/accelkit/internal/address"
)

const executablePrefix = "accel-driver-"

// driverPath is searched before linked drivers. Its directories may be relative,
// since they are given on purpose, but an empty entry does not mean ".".
func driverPath() []string {
	var dirs []string
	for _, dir := range filepath.SplitList(os.Getenv("ACCEL_DRIVER_PATH")) {
		if absolute, err := filepath.Abs(dir); dir != "" && err == nil {
			dirs = append(dirs, absolute)
		}
	}
	return dirs
}

// fallbackPath is searched after linked drivers.
func fallbackPath() []string {
	dirs := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
	if program, err := os.Executable(); err == nil {
		return append([]string{filepath.Dir(program)}, dirs...)
	}
	return dirs
}

// executable returns the path of a driver's executable in the first directory that has it, or "".
func executable(name string, dirs []string) string {
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, executablePrefix+name)); err == nil {
			return path
		}
	}
	return ""
}

func driversIn(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // a search path may name what does not exist
	for _, entry := range entries {
		name, ok := strings.CutPrefix(entry.Name(), executablePrefix)
		if ok && address.ValidName(name) && name != auto && executable(name, []string{dir}) != "" {
			names = append(names, name)
		}
	}
	return names
}

// self returns a path that starts this program. On Linux it still does after
// the file has been replaced or deleted, as a deployment does.
func self() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}
