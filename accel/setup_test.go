package accel_test

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	_ "github.com/accelkit/accelkit/drivers/sim"
	"github.com/accelkit/accelkit/registry"
)

// bothWays runs a test through the plugin and in process. keys is to be appended to an address.
func bothWays(t *testing.T, test func(t *testing.T, keys string)) {
	t.Run("plugin", func(t *testing.T) { test(t, "") })
	t.Run("inprocess", func(t *testing.T) { test(t, ",inprocess=1") })
}

func open(t testing.TB, address string, opts ...accel.Option) (*accel.Device, *accel.Stream) {
	t.Helper()
	dev, err := registry.Open(t.Context(), address, opts...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, dev.Close()) })
	return dev, newStream(t, dev)
}

func newStream(t testing.TB, dev *accel.Device, opts ...accel.StreamOption) *accel.Stream {
	t.Helper()
	s, err := dev.NewStream(opts...)
	require.NoError(t, err)
	t.Cleanup(func() { runtime.KeepAlive(s) })
	return s
}

// alloc returns a buffer that stays referenced, and so is not reported as dropped, until the test ends.
func alloc[T accel.Element](t testing.TB, dev *accel.Device, n int) *accel.Buffer[T] {
	t.Helper()
	b, err := accel.Alloc[T](dev, n)
	require.NoError(t, err)
	t.Cleanup(func() { _ = b.Free() })
	return b
}

func allocHost[T accel.Element](t testing.TB, dev *accel.Device, n int) *accel.HostBuffer[T] {
	t.Helper()
	b, err := accel.AllocHost[T](dev, n)
	require.NoError(t, err)
	t.Cleanup(func() { _ = b.Free() })
	return b
}

func read[T accel.Element](t testing.TB, s *accel.Stream, b *accel.Buffer[T]) []T {
	t.Helper()
	got := make([]T, b.Len())
	require.NoError(t, b.Read(t.Context(), s, got))
	return got
}

func hold(t testing.TB, s *accel.Stream) (release func()) {
	t.Helper()
	release, err := s.Hold()
	require.NoError(t, err)
	return release
}

func record(t testing.TB, s *accel.Stream) *accel.Event {
	t.Helper()
	e, err := s.Record()
	require.NoError(t, err)
	return e
}

// soon returns a context for a wait that is meant to time out.
func soon(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

// failsWith checks an error's code and words.
func failsWith(t testing.TB, err error, code status.Code, words ...string) {
	t.Helper()
	_ = failureOf(t, err, code, words...)
}

// failureOf is failsWith for a test that goes on to look at the error's fields.
func failureOf(t testing.TB, err error, code status.Code, words ...string) *status.Error {
	t.Helper()
	require.ErrorIs(t, err, code)
	for _, w := range words {
		require.ErrorContains(t, err, w)
	}
	var e *status.Error
	require.ErrorAs(t, err, &e)
	return e
}

func ramp(n int) []int32 {
	values := make([]int32, n)
	for i := range values {
		values[i] = int32(i)
	}
	return values
}
