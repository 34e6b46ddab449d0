package native

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// meddler takes SIGTERM as it loads, and has a function that puts SIGINT's handler back with other flags.
const meddler = `
#include <signal.h>
static void take(int number) {}
__attribute__((constructor)) static void load(void) { signal(SIGTERM, take); }
int borrow(void) { return signal(SIGINT, signal(SIGINT, take)) == SIG_ERR; }
`

func TestALibraryDoesNotKeepSignalHandlers(t *testing.T) {
	if _, err := exec.LookPath("gcc"); err != nil {
		t.Skip(err)
	}
	file := filepath.Join(t.TempDir(), "libmeddler.so")
	gcc := exec.Command("gcc", "-shared", "-fPIC", "-o", file, "-xc", "-")
	gcc.Stdin = strings.NewReader(meddler)
	log, err := gcc.CombinedOutput()
	require.NoError(t, err, "%s", log)
	actions := func() (list []any) {
		for _, number := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
			var action sigaction
			setSigaction().Call(uintptr(number), 0, uintptr(unsafe.Pointer(&action)))
			list = append(list, action.handler, action.flags&onSignalStack)
		}
		return list
	}
	before := actions()

	lib, err := Open(Search{Title: "the meddler", Path: file})
	require.NoError(t, err)
	assert.Equal(t, before, actions(), "after the load")

	restore := KeepSignalHandlers()
	require.Zero(t, lib.Func("borrow").Call())
	restore()
	assert.Equal(t, before, actions(), "after a call")
}
