package conformance

import (
	"fmt"

	"github.com/accelkit/accelkit/accel"
)

var poolCases = []testCase{
	{name: "pool/reuse-across-streams", run: memoryIsReusedOnlyAfterItsWork},
	{name: "pool/gives-back", run: cachedMemoryMakesRoom},
}

// memoryIsReusedOnlyAfterItsWork shows a driver that reports work as ended too
// early: the pool would hand its memory to the next stream.
func memoryIsReusedOnlyAfterItsWork(t *caseRun) {
	const n, rounds = 1 << 18, 24
	streams := []*accel.Stream{t.stream, t.newStream()}
	seen, want := alloc[int32](t, t.dev, rounds), make([]int32, rounds)
	release := t.hold(t.stream)
	for i := range rounds {
		s, b := streams[i%2], alloc[int32](t, t.dev, n)
		want[i] = int32(i + 1)
		t.must(b.Fill(s, want[i]))
		if s == t.stream && i > 0 {
			t.must(s.Wait(t.record(streams[1])))
		}
		t.must(accel.Copy(s, seen.Slice(i, i+1), b.Slice(n-1, n)))
		t.must(b.Free())
		t.sync(streams[1])
	}
	stats := t.dev.MemoryStats()
	if want := int64(rounds/2 - 1); stats.Hits != want {
		t.failf("with one of two streams held: got %d allocations from the pool, want the %d whose work had ended", stats.Hits, want)
	}
	release()
	wantContents(t, "what each stream saw in its own buffer", t.stream, seen, want)
}

func cachedMemoryMakesRoom(t *caseRun) {
	free := t.settledHealth().FreeBytes
	for _, size := range []int64{free * 11 / 20, free * 13 / 20} {
		pieces := t.allocInPieces(size)
		for _, b := range pieces {
			tail := b.Slice(b.Len()-9, b.Len())
			t.must(tail.Write(t.ctx, t.stream, noise(1, 9)))
			wantContents(t, fmt.Sprintf("the end of %d bytes", b.Len()), t.stream, tail, noise(1, 9))
		}
		t.freeAll(pieces)
	}
}
