package opencl_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/kernel"
	_ "github.com/accelkit/accelkit/drivers/opencl"
	"github.com/accelkit/accelkit/internal/testing/testenv"
	"github.com/accelkit/accelkit/registry"
)

func TestMain(m *testing.M) { os.Exit(testenv.Main(m)) }

// rig is an open device with a stream, whose methods end the test at an error.
type rig struct {
	t   testing.TB
	dev *accel.Device
	s   *accel.Stream
}

func open(t testing.TB, address string, opts ...accel.Option) *rig {
	t.Helper()
	dev, err := registry.Open(t.Context(), address, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = dev.Close() })
	s, err := dev.NewStream()
	require.NoError(t, err)
	return &rig{t, dev, s}
}

// load returns a function that finds the module's kernels.
func (r *rig) load(sources ...accel.Source) func(name string) *accel.Kernel {
	r.t.Helper()
	m, err := r.dev.Load(r.t.Context(), sources...)
	require.NoError(r.t, err)
	return func(name string) *accel.Kernel {
		k, err := m.Kernel(name)
		require.NoError(r.t, err)
		return k
	}
}

// run launches a kernel and waits for it.
func (r *rig) run(k *accel.Kernel, g accel.Grid, args ...any) error {
	if err := r.s.Launch(k, g, args...); err != nil {
		return err
	}
	return r.s.Sync(r.t.Context())
}

func filled[T accel.Element](r *rig, n int, v T) *accel.Buffer[T] {
	r.t.Helper()
	b, err := accel.Alloc[T](r.dev, n)
	require.NoError(r.t, err)
	require.NoError(r.t, b.Fill(r.s, v))
	return b
}

func upload[T accel.Element](r *rig, values []T) *accel.Buffer[T] {
	r.t.Helper()
	b, err := accel.Alloc[T](r.dev, len(values))
	require.NoError(r.t, err)
	require.NoError(r.t, b.Write(r.t.Context(), r.s, values))
	return b
}

func download[T accel.Element](r *rig, b *accel.Buffer[T]) []T {
	r.t.Helper()
	values := make([]T, b.Len())
	require.NoError(r.t, b.Read(r.t.Context(), r.s, values))
	return values
}

// goKernel returns a file whose kernel K has these parameters after its thread, and a body that begins on line 4.
func goKernel(params, body string) accel.Source {
	return accel.Go("k.go", "package k\nimport \"github.com/accelkit/accelkit/accel/kernel\"\nfunc K(t kernel.Thread, "+params+") {\n"+body+"\n}\n")
}

func openCLC(text string) accel.Source { return accel.Native(accel.FormatOpenCL, "k.cl", []byte(text)) }

func line(groups, size int) accel.Grid {
	return accel.Groups(kernel.Dim{X: groups}, kernel.Dim{X: size})
}

// buildC makes a library of a C file in testdata.
func buildC(t *testing.T, name string, flags ...string) string {
	t.Helper()
	testenv.OpenCLHeaders(t)
	source, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return testenv.Library(t, filepath.Join(t.TempDir(), "libtest.so"), string(source), flags...)
}

// modestGPU returns the address of PoCL under testdata/modest.c. It gets the code and the calls that a GPU would.
func modestGPU(t *testing.T) string {
	return testenv.PoCL(t) + ",lib=" + buildC(t, "modest.c", "-Wl,--no-as-needed", "-lOpenCL")
}
