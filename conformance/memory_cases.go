package conformance

import (
	"fmt"
	"math"
	"slices"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/kernel"
	"github.com/accelkit/accelkit/accel/status"
)

var memoryCases = []testCase{
	{name: "memory/write-read", run: slicesSurviveTheTrip},
	{name: "memory/copy-odd-ranges", run: copiesTouchExactlyTheirRange},
	{name: "memory/fill", run: fillsTouchExactlyTheirRange},
	{name: "memory/host-buffers", run: hostBuffersCopyBothWays},
	{name: "memory/distinct-allocations", run: allocationsDoNotOverlap},
	{name: "memory/past-4GiB", run: offsetsPast4GiB},
	{name: "memory/between-devices", run: copiesBetweenDevices},
	{name: "memory/free-while-queued", run: freeWaitsForQueuedWork},
	{name: "memory/out-of-memory", run: outOfMemoryIsRecoverable},
}

// oddSizes straddle the widths of words, vectors, pages and chunks.
var oddSizes = []int{1, 2, 3, 7, 8, 9, 15, 17, 63, 255, 257, 4095, 4096, 4097, 65537, 1<<20 + 1}

func slicesSurviveTheTrip(t *caseRun) {
	for i, size := range append(slices.Clone(oddSizes), 9<<20+5) {
		want := noise(byte(i), size)
		wantContents(t, fmt.Sprintf("%d bytes written and read", size), t.stream, upload(t, t.stream, want), want)
	}
}

func copiesTouchExactlyTheirRange(t *caseRun) {
	const margin = 64
	for i, size := range oddSizes {
		from, to := 1+i%7, 1+(3*i)%11
		source, want := noise(1, size+margin), noise(2, size+margin)
		src, dst := upload(t, t.stream, source), upload(t, t.stream, want)
		t.must(accel.Copy(t.stream, dst.Slice(to, to+size), src.Slice(from, from+size)))
		copy(want[to:], source[from:from+size])
		wantContents(t, fmt.Sprintf("a copy of %d bytes from offset %d to %d", size, from, to), t.stream, dst, want)
		wantContents(t, "a view of the copy's source", t.stream, src.Slice(from, from+size), source[from:from+size])
	}
	want := noise(3, 2001)
	b := upload(t, t.stream, want)
	t.must(accel.Copy(t.stream, b.Slice(1000, 2000), b.Slice(0, 1000)))
	copy(want[1000:], want[:1000])
	wantContents(t, "a copy between adjacent parts of one buffer", t.stream, b, want)
}

func fillsTouchExactlyTheirRange(t *caseRun) {
	// No two bytes of a value are alike, so that a fill of the wrong width shows.
	checkFill[int8](t, -3)
	checkFill[uint8](t, 0xa5)
	checkFill[int16](t, -0x1234)
	checkFill[uint16](t, 0xfedc)
	checkFill[int32](t, -0x12345678)
	checkFill[uint32](t, 0xfedcba98)
	checkFill[int64](t, -0x123456789abcdef)
	checkFill[uint64](t, 0xfedcba9876543210)
	checkFill(t, kernel.ToFloat16(math.Pi))
	checkFill(t, kernel.ToBFloat16(math.Pi))
	checkFill[float32](t, math.Pi)
	checkFill[float64](t, math.Pi)
}

func checkFill[T accel.Element](t *caseRun, value T) {
	const n = 20_011
	var zero T
	b, want := alloc[T](t, t.dev, n), make([]T, n)
	t.must(b.Fill(t.stream, zero))
	for _, r := range [][2]int{{1, 2}, {3, 6}, {7, 24}, {25, 1050}, {1051, n - 1}} {
		t.must(b.Slice(r[0], r[1]).Fill(t.stream, value))
		for i := r[0]; i < r[1]; i++ {
			want[i] = value
		}
	}
	wantContents(t, fmt.Sprintf("fills of %T", value), t.stream, b, want)
}

func hostBuffersCopyBothWays(t *caseRun) {
	for _, size := range []int{1, 4097, 5<<20 + 3} {
		source, want := noise(1, size+8), noise(2, size+8)
		in, between, out := allocHost[uint8](t, t.dev, size+8), allocHost[uint8](t, t.dev, size), allocHost[uint8](t, t.dev, size+8)
		copy(in.Data(), source)
		copy(out.Data(), want)
		b := alloc[uint8](t, t.dev, size)
		t.must(accel.Copy(t.stream, b, in.Slice(3, 3+size)))
		t.must(accel.Copy(t.stream, between, b))
		t.must(accel.Copy(t.stream, out.Slice(5, 5+size), between))
		t.sync(t.stream)
		copy(want[5:], source[3:3+size])
		wantEqual(t, fmt.Sprintf("%d bytes from host to device to host to host", size), out.Data(), want)
	}

	// A copy reads host memory when it runs, not when it is queued.
	host, b := allocHost[int32](t, t.dev, 1), alloc[int32](t, t.dev, 1)
	release := t.hold(t.stream)
	t.must(accel.Copy(t.stream, b, host))
	t.wantBlocked("a copy behind a hold", t.record(t.stream))
	host.Data()[0] = 42
	release()
	wantContents(t, "host memory that was set after the copy was queued", t.stream, b, []int32{42})
}

func allocationsDoNotOverlap(t *caseRun) {
	buffers := make([]*accel.Buffer[uint8], 40)
	fresh := func(i int) {
		buffers[i] = alloc[uint8](t, t.dev, 1+i*i*37)
		t.must(buffers[i].Fill(t.stream, uint8(i+1)))
	}
	for i := range buffers {
		fresh(i)
	}
	for i := 0; i < len(buffers); i += 3 {
		t.must(buffers[i].Free())
	}
	t.must(t.dev.Trim(t.ctx))
	for i := len(buffers) - 1; i >= 0; i -= 3 {
		fresh(i)
	}
	for i, b := range buffers {
		wantContents(t, fmt.Sprintf("buffer %d of many", i), t.stream, b, slices.Repeat([]uint8{uint8(i + 1)}, b.Len()))
	}
}

func offsetsPast4GiB(t *caseRun) {
	const boundary, piece = 1 << 32, 8191
	b, err := accel.Alloc[uint8](t.dev, boundary+4*piece)
	overLimit := t.info.MaxBufferBytes > 0 && t.info.MaxBufferBytes < boundary+4*piece
	if status.Of(err) == status.OutOfMemory && (overLimit || t.settledHealth().FreeBytes < 2*boundary) {
		// A small device keeps the rule by refusing, where it might have allocated the size's low bits.
		t.notePartial("the device has no room for such a buffer, and rightly refused it")
		return
	}
	t.must(err)
	t.freeAtEnd(b)
	low, across, high := b.Slice(0, 4*piece), b.Slice(boundary-piece, boundary+piece), b.Slice(boundary+piece, b.Len())
	t.must(low.Write(t.ctx, t.stream, noise(1, low.Len())))
	t.must(across.Write(t.ctx, t.stream, noise(2, across.Len())))
	t.must(high.Fill(t.stream, 0x5a))
	t.must(accel.Copy(t.stream, high.Slice(piece, 3*piece), across))
	wantContents(t, "the start of a buffer, after writes past 4 GiB", t.stream, low, noise(1, low.Len()))
	wantContents(t, "bytes across the 4 GiB line", t.stream, across, noise(2, across.Len()))
	wantContents(t, "a fill and a copy past 4 GiB", t.stream, high, append(slices.Repeat([]uint8{0x5a}, piece), noise(2, 2*piece)...))
}

func copiesBetweenDevices(t *caseRun) {
	other := t.neighbour()
	for _, size := range []int{3, 9<<20 + 1} {
		want := noise(1, size)
		here, there, back := upload(t, t.stream, want), alloc[uint8](t, other, size), alloc[uint8](t, t.dev, size)
		t.must(accel.Copy(t.stream, there, here))
		t.must(accel.Copy(t.stream, back, there))
		wantContents(t, fmt.Sprintf("%d bytes sent to another device and fetched back", size), t.stream, back, want)
	}
}

func freeWaitsForQueuedWork(t *caseRun) {
	const size = 1 << 20
	src, dst, second := upload(t, t.stream, noise(1, size)), alloc[uint8](t, t.dev, size), t.newStream()
	release := t.hold(t.stream)
	t.must(accel.Copy(t.stream, dst, src))
	t.must(src.Free())
	t.must(alloc[uint8](t, t.dev, size).Fill(second, 0))
	t.sync(second)
	release()
	wantContents(t, "a copy from a buffer that was freed after it was queued", t.stream, dst, noise(1, size))
}

func outOfMemoryIsRecoverable(t *caseRun) {
	kept := upload(t, t.stream, noise(1, 1000))
	_, err := accel.Alloc[uint8](t.dev, int(2*t.info.MemoryBytes))
	if e := t.wantNative("allocating twice the device's memory", err, status.OutOfMemory); e.Fatal {
		t.failf("running out of memory is fatal: %v", e)
	}
	// Together these are more than the device has, so each needs the one before to have been freed.
	size := t.settledHealth().FreeBytes * 2 / 5
	for i := range 4 {
		pieces := t.allocInPieces(size)
		for _, b := range pieces {
			t.must(b.Slice(b.Len()-1, b.Len()).Fill(t.stream, uint8(i)))
		}
		t.freeAll(pieces)
		t.must(t.dev.Trim(t.ctx))
	}
	wantContents(t, "a buffer from before memory ran out", t.stream, kept, noise(1, 1000))
}
