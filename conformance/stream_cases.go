package conformance

import (
	"fmt"
	"slices"

	"github.com/accelkit/accelkit/accel"
)

var streamCases = []testCase{
	{name: "stream/order", run: commandsRunInOrder},
	{name: "stream/sync-waits", run: syncWaitsForTheWork},
	{name: "stream/deep-queue", run: aDeepQueueLosesNothing},
	{name: "stream/blocked-blocks-no-other", run: aBlockedStreamBlocksNoOther},
	{name: "stream/concurrent", run: streamsWorkConcurrently},
	{name: "stream/priorities", run: anyPriorityWorks},
	{name: "stream/close-with-queued-work", run: aClosedStreamFinishesItsWork},
}

// commandsRunInOrder mixes large and small commands, which a driver might give to different engines.
func commandsRunInOrder(t *caseRun) {
	const n, rounds = 1 << 18, 12
	big, log := alloc[int32](t, t.dev, n), alloc[int32](t, t.dev, 2*rounds)
	var want []int32
	release := t.hold(t.stream)
	for i := range rounds {
		last := big.Slice(n-1, n)
		t.must(big.Fill(t.stream, int32(i)))
		t.must(accel.Copy(t.stream, log.Slice(2*i, 2*i+1), last))
		t.must(last.Write(t.ctx, t.stream, []int32{int32(-i)}))
		t.must(accel.Copy(t.stream, log.Slice(2*i+1, 2*i+2), last))
		want = append(want, int32(i), int32(-i))
	}
	release()
	wantContents(t, "the values that each copy saw", t.stream, log, want)
}

func syncWaitsForTheWork(t *caseRun) {
	const size = 8 << 20
	b, host := alloc[uint8](t, t.dev, size), allocHost[uint8](t, t.dev, size)
	for round := range uint8(4) {
		t.must(b.Fill(t.stream, round+1))
		t.must(accel.Copy(t.stream, host, b))
		t.sync(t.stream)
		if got := host.Data()[size-1]; got != round+1 {
			t.failf("the last byte of a copy to the host, after Sync: got %d, want %d", got, round+1)
		}
	}
}

// aDeepQueueLosesNothing queues more than any vendor's queue has room for.
func aDeepQueueLosesNothing(t *caseRun) {
	const held, n = 5000, 12_000
	b, want := alloc[int32](t, t.dev, n), make([]int32, n)
	release := t.hold(t.stream)
	for i := range n {
		if i == held {
			release()
		}
		want[i] = int32(i + 1)
		t.must(b.Slice(i, i+1).Fill(t.stream, want[i]))
	}
	wantContents(t, "one fill for each element", t.stream, b, want)
}

func aBlockedStreamBlocksNoOther(t *caseRun) {
	b, waiter := alloc[int32](t, t.dev, 1), t.newStream()
	release := t.hold(t.stream)
	for i := range 3000 {
		t.must(b.Fill(t.stream, int32(i)))
	}
	t.must(waiter.Wait(t.record(t.stream)))
	behind := t.record(waiter)

	// None of this may wait for those two: it would hang until the case's time is up.
	free := t.newStream()
	other := upload(t, free, noise(1, 3<<20))
	wantContents(t, "on a stream beside two blocked ones", free, other, noise(1, 3<<20))
	t.must(other.Free())
	allocHost[uint8](t, t.dev, 1)
	_, err := t.dev.Health(t.ctx)
	t.must(err)
	t.must(t.record(free).Sync(t.ctx))

	t.wantBlocked("a stream that waits for a blocked one", behind)
	release()
	wantContents(t, "after the block ended", waiter, b, []int32{2999})
}

func streamsWorkConcurrently(t *caseRun) {
	t.inParallel(8, func(worker int) {
		s := t.newStream()
		for round := range 12 {
			want := noise(byte(worker*16+round), 1+(worker*7919+round*104_729)%200_000)
			src, dst := upload(t, s, want), alloc[uint8](t, t.dev, len(want))
			t.must(accel.Copy(s, dst, src))
			t.must(src.Free())
			wantContents(t, fmt.Sprintf("stream %d of 8, round %d", worker, round), s, dst, want)
			t.must(dst.Free())
		}
		t.must(s.Close())
	})
}

func anyPriorityWorks(t *caseRun) {
	for _, priority := range []int{-1 << 40, -1, 1, 1 << 40} {
		s := t.newStream(accel.WithPriority(priority), accel.WithName("a \"name\"\n"))
		wantContents(t, fmt.Sprintf("at priority %d", priority), s, upload(t, s, noise(1, 99)), noise(1, 99))
	}
}

func aClosedStreamFinishesItsWork(t *caseRun) {
	b, closing := alloc[int32](t, t.dev, 1<<16), t.newStream()
	release := t.hold(closing)
	t.must(b.Fill(closing, 7))
	filled := t.record(closing)
	t.must(closing.Close())
	t.must(t.stream.Wait(filled))
	release()
	wantContents(t, "a fill queued before its stream was closed", t.stream, b, slices.Repeat([]int32{7}, b.Len()))
}
