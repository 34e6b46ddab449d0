package opencl_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	_ "github.com/accelkit/accelkit/drivers/opencl"
	"github.com/accelkit/accelkit/internal/testenv"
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
