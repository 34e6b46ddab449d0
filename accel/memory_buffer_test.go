package accel_test

import (
	"context"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/shm"
)

func TestWriteFillCopyRead(t *testing.T) {
	bothWays(t, func(t *testing.T, keys string) {
		dev, s := open(t, "sim"+keys)
		other, _ := open(t, "sim:1"+keys)
		const n = 2_500_003 // more than staging holds, and no multiple of a chunk
		want := ramp(n)
		a, b, c := alloc[int32](t, dev, n), alloc[int32](t, other, n), alloc[int32](t, dev, n)
		require.NoError(t, a.Write(t.Context(), s, want))
		require.NoError(t, a.Slice(5, 8).Fill(s, -1))
		require.NoError(t, accel.Copy(s, b, a))
		require.NoError(t, accel.Copy(s, c, b))
		copy(want[5:], []int32{-1, -1, -1})
		require.True(t, slices.Equal(want, read(t, s, c)))
	})
}

func TestMisuseNamesItsCauseAndLeavesTheDeviceUsable(t *testing.T) {
	ctx := t.Context()
	dev, s := open(t, "sim:0")
	other, foreign := open(t, "sim:1")
	twin, _ := open(t, "sim:0")
	b, far := alloc[int32](t, dev, 8), alloc[int32](t, other, 8)
	freed, freedHost := alloc[int32](t, dev, 8), allocHost[int32](t, dev, 8)
	staleView := freed.Slice(0, 4)
	require.NoError(t, freed.Free())
	require.NoError(t, freedHost.Free())
	alloc[int32](t, dev, 8) // takes the freed memory from the pool
	closed := newStream(t, dev, accel.WithName("loader"))
	require.NoError(t, closed.Close())
	var none *accel.Buffer[int32]
	errOf := func(_ any, err error) error { return err }

	for name, test := range map[string]struct {
		err   error
		code  status.Code
		words string
	}{
		"negative size":        {errOf(accel.Alloc[int32](dev, -1)), status.InvalidArgument, "-1 is negative"},
		"overflowing size":     {errOf(accel.Alloc[float64](dev, math.MaxInt/4)), status.InvalidArgument, "overflow"},
		"overflowing host":     {errOf(accel.AllocHost[float64](dev, math.MaxInt)), status.InvalidArgument, "overflow"},
		"nil device":           {errOf(accel.Alloc[int32](nil, 1)), status.InvalidArgument, "device is nil"},
		"short slice":          {b.Write(ctx, s, make([]int32, 7)), status.InvalidArgument, "slice has 7 elements and the buffer 8"},
		"long slice":           {b.Read(ctx, s, make([]int32, 9)), status.InvalidArgument, "slice has 9"},
		"lengths of a copy":    {accel.Copy(s, b.Slice(0, 2), b.Slice(4, 7)), status.InvalidArgument, "has 2 elements and the source 3"},
		"overlap":              {accel.Copy(s, b.Slice(0, 4), b.Slice(2, 6)), status.InvalidArgument, "overlap"},
		"bad range":            {b.Slice(3, 9).Fill(s, 0), status.InvalidArgument, "Slice(3, 9) is out of range for a length of 8"},
		"slice of a bad range": {b.Slice(-1, 2).Slice(0, 0).Fill(s, 0), status.InvalidArgument, "Slice(-1, 2)"},
		"foreign stream":       {b.Fill(foreign, 0), status.InvalidArgument, "device sim:0 and the stream to sim:1"},
		"same address":         {alloc[int32](t, twin, 1).Fill(s, 0), status.InvalidArgument, "a different Open of sim:0"},
		"third party's stream": {accel.Copy(s, far.Slice(0, 2), far.Slice(2, 4)), status.InvalidArgument, "device sim:1"},
		"nil buffer":           {none.Fill(s, 0), status.InvalidArgument, "buffer is nil"},
		"zero buffer":          {new(accel.Buffer[int32]).Slice(0, 0).Read(ctx, s, nil), status.InvalidArgument, "buffer is nil"},
		"nil source":           {accel.Copy[int32](s, b, nil), status.InvalidArgument, "source is nil"},
		"nil stream":           {b.Fill(nil, 0), status.InvalidArgument, "stream is nil"},
		"nil event":            {s.Wait(nil), status.InvalidArgument, "event is nil"},
		"nil kernel":           {s.Launch(nil, accel.Threads(1)), status.InvalidArgument, "kernel is nil"},
		"freed":                {freed.Fill(s, 0), status.InvalidUsage, "was freed (it was allocated at setup_test.go"},
		"view of freed":        {staleView.Write(ctx, s, make([]int32, 4)), status.InvalidUsage, "was freed"},
		"empty view of freed":  {freed.Slice(0, 0).Fill(s, 0), status.InvalidUsage, "was freed"},
		"freed host":           {accel.Copy(s, b, freedHost), status.InvalidUsage, "the source was freed"},
		"freed, far":           {accel.Copy(foreign, far, freed), status.InvalidUsage, "the source was freed"},
		"freed twice":          {freed.Free(), status.InvalidUsage, "was freed"},
		"free of a view":       {b.Slice(0, 8).Free(), status.InvalidUsage, "view"},
		"closed stream":        {b.Fill(closed, 0), status.InvalidUsage, "loader is closed"},
		"text for a name":      {errOf(dev.Load(ctx, accel.Go("package k\n", "k.go"))), status.InvalidArgument, "the name comes first"},
		"no source":            {errOf(dev.Load(ctx)), status.InvalidArgument, "no source"},
	} {
		t.Run(name, func(t *testing.T) { failsWith(t, test.err, test.code, test.words, "memory_buffer_test.go:") })
	}

	require.NoError(t, b.Fill(s, 3))
	assert.Equal(t, slices.Repeat([]int32{3}, 8), read(t, s, b))
	assert.Nil(t, freedHost.Data())
}

func TestAHostBufferLargerThanTheHostIsOutOfMemory(t *testing.T) {
	dev, _ := open(t, "sim")
	_, err := accel.AllocHost[uint8](dev, 1<<50)
	assert.Contains(t, []status.Code{status.OutOfMemory, status.System}, status.Of(err), "the portable form's file is refused by its disk")
	if total := shm.HostBytes(); total < 1<<50 {
		_, err = accel.AllocHost[uint8](dev, int(total+1))
		failsWith(t, err, status.OutOfMemory, "the host has")
	}
}

func TestEmptyBuffersDoNothing(t *testing.T) {
	dev, s := open(t, "sim")
	b, host := alloc[float64](t, dev, 0), allocHost[float64](t, dev, 0)
	assert.NoError(t, b.Write(t.Context(), s, nil))
	assert.NoError(t, b.Fill(s, 1))
	assert.NoError(t, accel.Copy(s, host, b))
	assert.NoError(t, b.Read(t.Context(), s, nil))
	assert.Empty(t, host.Data())
	assert.NoError(t, b.Free())
	assert.NoError(t, host.Free())
}

func TestNamedElementTypes(t *testing.T) {
	type celsius float32
	dev, s := open(t, "sim,inprocess=1")
	b := alloc[celsius](t, dev, 3)
	require.NoError(t, b.Fill(s, -40))
	assert.Equal(t, []celsius{-40, -40, -40}, read(t, s, b))
}

func TestWriteTakesItsSliceAtOnce(t *testing.T) {
	bothWays(t, func(t *testing.T, keys string) {
		dev, s := open(t, "sim"+keys)
		b := alloc[int32](t, dev, 100)
		release := hold(t, s)
		for i := range b.Len() {
			src := []int32{int32(i)}
			require.NoError(t, b.Slice(i, i+1).Write(t.Context(), s, src))
			src[0] = -1
		}
		release()
		assert.Equal(t, ramp(100), read(t, s, b))
	})
}

func TestStagingWrapsAroundWithoutOverwriting(t *testing.T) {
	dev, s := open(t, "sim")
	const piece, pieces = 180_001, 40 // the pieces do not divide the staging area, and outgrow it thrice
	want := ramp(piece * pieces)
	b := alloc[int32](t, dev, len(want))
	release := hold(t, s)
	for i := range pieces {
		if i == 11 { // staging is full
			failsWith(t, b.Slice(0, piece).Write(soon(t), s, want[piece:2*piece]), status.Timeout, "hold at setup_test.go")
			release()
		}
		require.NoError(t, b.Slice(i*piece, (i+1)*piece).Write(t.Context(), s, want[i*piece:(i+1)*piece]))
	}
	require.True(t, slices.Equal(want, read(t, s, b)))
}

func TestCancelledReadNeverTouchesItsSlice(t *testing.T) {
	bothWays(t, func(t *testing.T, keys string) {
		dev, s := open(t, "sim"+keys)
		sevens, nines := alloc[int32](t, dev, 1000), alloc[int32](t, dev, 1000)
		require.NoError(t, sevens.Fill(s, 7))
		require.NoError(t, nines.Fill(s, 9))
		read(t, s, nines)
		release := hold(t, s)
		abandoned := make([]int32, 1000)
		err := sevens.Read(soon(t), s, abandoned)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		release()
		assert.Equal(t, slices.Repeat([]int32{9}, 1000), read(t, s, nines))
		assert.Equal(t, make([]int32, 1000), abandoned)
	})
}

func TestFreeIsSafeWhileQueuedWorkUsesTheBuffer(t *testing.T) {
	bothWays(t, func(t *testing.T, keys string) {
		dev, s := open(t, "sim"+keys)
		second := newStream(t, dev)
		host, src, dst := allocHost[int32](t, dev, 5000), alloc[int32](t, dev, 5000), alloc[int32](t, dev, 5000)
		copy(host.Data(), ramp(5000))
		release := hold(t, s)
		require.NoError(t, accel.Copy(s, src, host))
		require.NoError(t, accel.Copy(s, dst, src))
		require.NoError(t, host.Free())
		require.NoError(t, src.Free())
		failsWith(t, dev.Trim(soon(t)), status.Timeout)
		require.NoError(t, alloc[int32](t, dev, 5000).Fill(second, -1))
		require.NoError(t, second.Sync(t.Context()))
		release()
		assert.Equal(t, ramp(5000), read(t, s, dst))
	})
}

func TestHostDataOutlivesItsDevice(t *testing.T) {
	bothWays(t, func(t *testing.T, keys string) {
		dev, _ := open(t, "sim"+keys)
		host := allocHost[int32](t, dev, 10)
		data := host.Slice(2, 4).Data()
		require.NoError(t, dev.Close())
		data[0] = 5
		assert.Equal(t, int32(5), host.Data()[2])
		assert.NoError(t, host.Free())
	})
}

func TestQueueingACopyOrFillAllocatesNothing(t *testing.T) {
	dev, s := open(t, "sim,strict=0")
	a, b := alloc[int32](t, dev, 4), alloc[int32](t, dev, 4)
	assert.Zero(t, testing.AllocsPerRun(2000, func() {
		if a.Fill(s, 1) != nil || accel.Copy(s, b, a) != nil {
			t.Fail()
		}
	}))
}
