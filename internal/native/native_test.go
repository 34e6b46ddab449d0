package native_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/native"
	"github.com/accelkit/accelkit/internal/testing/testenv"
)

const source = `
#include <string.h>
int negative(void) { return -7; }
int store(long *out, long value) { *out = value; return 0; }
int eleven(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k) {
	return a + 2*b + 3*c + 4*d + 5*e + 6*f + 7*g + 8*h + 9*i + 10*j + 11*k;
}
const char *pick(const char **list, int i) { return list[i]; }
int fill(char *buffer) { strcpy(buffer, "filled"); return 0; }
`

func open(t testing.TB) *native.Library {
	t.Helper()
	lib, err := native.Open(native.Search{Title: "Example", Path: testenv.Library(t, filepath.Join(t.TempDir(), "libcalls.so"), source)})
	require.NoError(t, err)
	return lib
}

// uniqueName keeps a test from meeting the library that an earlier one loaded.
func uniqueName() string {
	libraries++
	return fmt.Sprintf("libexample%d.so.1", libraries)
}

var libraries int

func TestOpenFindsLibrariesWherePeopleHaveThem(t *testing.T) {
	for _, tc := range []struct{ variable, dir, origin string }{
		{"EXAMPLE_HOME", "lib64", "EXAMPLE_HOME"},
		{"EXAMPLE_HOME", "targets/sbsa-linux/lib", "EXAMPLE_HOME"},
		{"CONDA_PREFIX", "lib", "CONDA_PREFIX"},
		{"CONDA_PREFIX", "lib/python3.12/site-packages/acme/example/lib", "a pip wheel"},
		{"VIRTUAL_ENV", "lib/python3.12/site-packages/acme/example/lib", "a pip wheel"},
		{"HOME", ".local/lib/python3.9/site-packages/acme/example/lib", "a pip wheel"},
		{"PYTHONPATH", "acme/example/lib", "a pip wheel"},
	} {
		t.Run(tc.variable+"/"+tc.dir, func(t *testing.T) {
			root, name := filepath.Join(t.TempDir(), "odd [name]*"), uniqueName()
			path := testenv.Library(t, filepath.Join(root, tc.dir, name), "int x;")
			t.Setenv(tc.variable, root)
			lib, err := native.Open(native.Search{
				Files: []string{"libnewer.so.2", name}, Homes: []string{"EXAMPLE_HOME"}, Wheels: []string{"acme/example/lib"},
			})
			require.NoError(t, err)
			assert.Equal(t, path, lib.Path)
			assert.Equal(t, tc.origin, lib.Origin)
			assert.Equal(t, native.Attempt{Origin: "the loader's path"}, lib.Skipped[0])
		})
	}
}

func TestAPathGivenOutrightIsTheOnlyOneTried(t *testing.T) {
	root, name := t.TempDir(), uniqueName()
	path := testenv.Library(t, filepath.Join(root, "lib", name), "int x;")
	for _, given := range []string{path, filepath.Dir(path), root} {
		lib, err := native.Open(native.Search{Files: []string{name}, Path: given})
		require.NoError(t, err)
		assert.Equal(t, path, lib.Path)
	}
	_, err := native.Open(native.Search{Title: "Example", Files: []string{name}, Path: root + "/typo", Dirs: []string{root + "/lib"}})
	assert.EqualError(t, err, "unavailable: Example was not found: no "+name+" in "+root+"/typo (the path given)")
}

func TestOpenSaysWhatWentWrong(t *testing.T) {
	for name, tc := range map[string]struct {
		prepare func(t *testing.T, path string)
		want    string
	}{
		"absent": {func(*testing.T, string) {}, "in the loader's path, "},
		"not a library": {func(t *testing.T, path string) {
			require.NoError(t, os.WriteFile(path, make([]byte, 4096), 0o644))
		}, "invalid ELF header"},
		"dangling link": {func(t *testing.T, path string) {
			require.NoError(t, os.Symlink("gone", path))
		}, "No such file"},
		"missing dependency": {func(t *testing.T, path string) {
			testenv.Library(t, path, "extern int x; int f(void) { return x; }", testenv.Library(t, t.TempDir()+"/libgone.so.3", "int x;"))
		}, "libgone.so.3: cannot open"},
		"unresolved symbol": {func(t *testing.T, path string) {
			testenv.Library(t, path, "int nowhere(void); int f(void) { return nowhere(); }")
		}, "undefined symbol: nowhere"},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Program(t, "gcc")
			dir, file := t.TempDir(), uniqueName()
			tc.prepare(t, filepath.Join(dir, file))
			_, err := native.Open(native.Search{Title: "Example", Files: []string{file}, Dirs: []string{dir}, Advice: "Install it."})
			require.ErrorIs(t, err, status.Unavailable)
			assert.ErrorContains(t, err, tc.want)
			assert.ErrorContains(t, err, dir)
			assert.Equal(t, "Install it.", status.From(err).Advice)
			assert.NotEmpty(t, native.Attempts(err))
		})
	}
}

// The loader reads LD_LIBRARY_PATH when a process starts, so this test runs itself again.
func TestAStubOnTheLoadersPathIsPassedOver(t *testing.T) {
	const name = "libstubbed.so.1"
	if root := os.Getenv("STUB_TEST_ROOT"); root != "" {
		lib, err := native.Open(native.Search{Files: []string{name}})
		require.NoError(t, err)
		assert.Equal(t, filepath.Join(root, "real", name), lib.Path)
		assert.Contains(t, lib.Skipped[0].Problem, "it is a stub")

		byName, err := native.Open(native.Search{Files: []string{name}})
		require.NoError(t, err)
		assert.Empty(t, byName.Skipped, "the stub must not stay loaded")

		stub, err := native.Open(native.Search{Files: []string{name}, Path: root + "/stubs"})
		require.NoError(t, err)
		assert.Equal(t, 34, stub.Func("which").Call(), "a stub named outright is meant")
		return
	}
	root := t.TempDir()
	testenv.Library(t, filepath.Join(root, "stubs", name), "int which(void) { return 34; }")
	testenv.Library(t, filepath.Join(root, "real", name), "int which(void) { return 0; }")
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "STUB_TEST_ROOT="+root, "LD_LIBRARY_PATH="+root+"/stubs:"+root+"/real")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func TestCompanionsAreLoadedFirst(t *testing.T) {
	dir, name := t.TempDir(), uniqueName()
	companion := testenv.Library(t, filepath.Join(dir, "part-"+name), "int part(void) { return 5; }")
	testenv.Library(t, filepath.Join(dir, name), "int part(void); int f(void) { return part(); }", companion)
	lib, err := native.Open(native.Search{Files: []string{name}, Path: dir, Companions: []string{"part-*"}})
	require.NoError(t, err)
	assert.Equal(t, 5, lib.Func("f").Call())
}

func TestBind(t *testing.T) {
	lib := open(t)
	var store, extra, gone native.Func
	require.NoError(t, lib.Bind(native.Required(&store, "store_v2", "store"), native.Optional(&extra, "extra")))
	assert.Equal(t, "store", store.Name())
	assert.False(t, extra.Found())
	assert.Equal(t, native.Absent, extra.Call())
	assert.Equal(t, native.Absent, extra.Fast())

	err := lib.Bind(native.Required(&gone, "a_v2", "a"), native.Required(&gone, "b"))
	require.ErrorIs(t, err, status.Unavailable)
	assert.ErrorContains(t, err, lib.Path+" lacks a_v2 or a, b: it is too old, or it is not Example")
}

func TestCalls(t *testing.T) {
	lib := open(t)
	assert.Equal(t, -7, lib.Func("negative").Call())

	var out int64
	assert.Zero(t, lib.Func("store").Call(uintptr(unsafe.Pointer(&out)), 1<<40))
	assert.Equal(t, int64(1<<40), out)

	list := native.CStrings([]string{"one", ""})
	for i, want := range []string{"one", "", ""} {
		assert.Equal(t, want, native.GoString(lib.Func("pick").Word(uintptr(unsafe.Pointer(list)), uintptr(i))))
	}
	buffer := make([]byte, 32)
	lib.Func("fill").Call(uintptr(unsafe.Pointer(&buffer[0])))
	assert.Equal(t, "filled", native.Text(buffer))

	eleven := lib.Func("eleven")
	assert.Equal(t, 506, eleven.Fast(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11))
	assert.Zero(t, testing.AllocsPerRun(1000, func() { eleven.Fast(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11) }))
}

func BenchmarkFast(b *testing.B) {
	eleven := open(b).Func("eleven")
	b.ReportAllocs()
	for b.Loop() {
		eleven.Fast(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)
	}
}
