package conformance

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
)

var needsSymmetric = []accel.Feature{accel.FeatureSymmetric}

var symmetricCases = []testCase{
	{"symmetric/put-get", needsSymmetric, putsAndGetsTouchExactlyTheirRange},
	{"symmetric/signals", needsSymmetric, aSignalFollowsItsData},
	{"symmetric/comparisons", needsSymmetric, aWaitEndsOnlyWhenItsComparisonIsTrue},
	{"symmetric/barrier", needsSymmetric, aSymmetricBarrierWaitsForAll},
	{"symmetric/sizes-disagree", needsSymmetric, differentSizesAreNamed},
	{"symmetric/abort", needsSymmetric, abortUnblocksAWaitForASignal},
	{"symmetric/no-leaks", needsSymmetric, freedSymmetricMemoryIsGone},
}

// uploadSymmetric allocates symmetric memory, writes values to it, and queues a barrier for all ranks to have done so.
func uploadSymmetric[T accel.Element](t *caseRun, m member, values []T) *accel.Buffer[T] {
	b, err := accel.AllocSymmetric[T](t.ctx, m.Comm, len(values))
	t.must(err)
	t.must(b.Write(t.ctx, m.s, values))
	t.must(accel.SymmetricBarrier(m.s, m.Comm))
	return b
}

func putsAndGetsTouchExactlyTheirRange(t *caseRun) {
	t.onEach(t.newTeam(3), func(m member) {
		// An allocation on one rank alone, so that counterparts need not lie at one address.
		alloc[uint8](t, m.Device(), 5000*m.Rank())
		for _, size := range []int{1, 4097, 2<<20 + 3} {
			const at = 5
			original := func(rank int) []byte { return noise(byte(rank), size+16) }
			message := func(rank int) []byte { return noise(byte(100+rank), size) }
			b := uploadSymmetric(t, m, original(m.Rank()))
			fetched := alloc[uint8](t, m.Device(), size)

			t.must(accel.Get(m.s, m.Comm, fetched, b.Slice(at, at+size), m.next()))
			t.must(accel.SymmetricBarrier(m.s, m.Comm))
			t.must(accel.Put(m.s, m.Comm, b.Slice(at, at+size), upload(t, m.s, message(m.Rank())), m.next()))
			t.must(accel.SymmetricBarrier(m.s, m.Comm))

			wantContents(t, fmt.Sprintf("a get from rank %d", m.next()), m.s, fetched, original(m.next())[at:][:size])
			want := original(m.Rank())
			copy(want[at:], message(m.previous()))
			wantContents(t, fmt.Sprintf("a put of %d bytes from rank %d", size, m.previous()), m.s, b, want)
			t.must(b.Free())
		}
	})
}

func aSignalFollowsItsData(t *caseRun) {
	const n, rounds = 1 << 16, 8
	t.onEach(t.newTeam(3), func(m member) {
		inbox, signals := uploadSymmetric(t, m, make([]int32, 2*n)), uploadSymmetric(t, m, make([]uint64, 3))
		arrived, emptied, finished := signals.Slice(0, 1), signals.Slice(1, 2), signals.Slice(2, 3)
		outbox, seen := alloc[int32](t, m.Device(), n), alloc[int32](t, m.Device(), 2*rounds)
		var want []int32
		for round := range rounds {
			t.must(outbox.Fill(m.s, int32(100*m.Rank()+round+1)))
			t.must(accel.WaitSignal(m.s, m.Comm, emptied, accel.GreaterOrEqual, uint64(round)))
			t.must(accel.Put(m.s, m.Comm, inbox.Slice(0, n), outbox, m.next()))
			t.must(accel.PutSignal(m.s, m.Comm, inbox.Slice(n, 2*n), outbox, m.next(), arrived, accel.SignalSet, 1<<40+uint64(round)))

			t.must(accel.WaitSignal(m.s, m.Comm, arrived, accel.GreaterOrEqual, 1<<40+uint64(round)))
			for half := range 2 {
				t.must(accel.Copy(m.s, seen.Slice(2*round+half, 2*round+half+1), inbox.Slice((half+1)*n-1, (half+1)*n)))
				want = append(want, int32(100*m.previous()+round+1))
			}
			t.must(accel.Signal(m.s, m.Comm, m.previous(), emptied, accel.SignalSet, uint64(round+1)))
		}
		for peer := range m.Size() {
			t.must(accel.Signal(m.s, m.Comm, peer, finished, accel.SignalAdd, uint64(m.Rank()+1)))
		}
		t.must(accel.SymmetricBarrier(m.s, m.Comm))
		wantContents(t, "the ends of two puts, read after the second's signal", m.s, seen, want)
		wantContents(t, "signals that were set, set and added to", m.s, signals, []uint64{1<<40 + rounds - 1, rounds, uint64(m.Size() * (m.Size() + 1) / 2)})
	})
}

func aWaitEndsOnlyWhenItsComparisonIsTrue(t *caseRun) {
	const high = math.MaxInt64 + 5 // negative, to a driver that compares with a sign
	waits := []struct {
		compare            accel.Comparison
		words              string
		value, first, then uint64
	}{
		{accel.Equal, "==", 5, 6, 5},
		{accel.NotEqual, "!=", 5, 5, 4},
		{accel.Greater, ">", 5, 5, high},
		{accel.GreaterOrEqual, ">=", 5, 4, 5},
		{accel.Less, "<", 5, 5, 4},
		{accel.LessOrEqual, "<=", 5, high, 5},
	}
	var firsts []uint64
	for _, w := range waits {
		firsts = append(firsts, w.first)
	}
	ranks := t.newTeam(2)
	signals := make([]*accel.Buffer[uint64], len(ranks))
	t.onEach(ranks, func(m member) {
		signals[m.Rank()] = uploadSymmetric(t, m, firsts)
		t.sync(m.s)
	})
	waiter, sender := ranks[0], ranks[len(ranks)-1]
	aside := t.streamOn(sender.Device())
	for i, w := range waits {
		t.must(accel.WaitSignal(waiter.s, waiter.Comm, signals[0].Slice(i, i+1), w.compare, w.value))
		t.wantBlocked(fmt.Sprintf("a wait for %d %s %d", w.first, w.words, w.value), t.record(waiter.s))
		t.must(accel.Signal(aside, sender.Comm, 0, signals[sender.Rank()].Slice(i, i+1), accel.SignalSet, w.then))
		t.sync(waiter.s)
	}
}

func aSymmetricBarrierWaitsForAll(t *caseRun) {
	t.needDevices(2)
	ranks := t.newTeam(3)
	t.onEach(ranks, func(m member) { uploadSymmetric(t, m, []int32{0}) })
	checkBarrier(t, ranks, accel.SymmetricBarrier)
}

func differentSizesAreNamed(t *caseRun) {
	t.needDevices(2)
	t.onEach(t.newTeam(2), func(m member) {
		_, err := accel.AllocSymmetric[int32](t.ctx, m.Comm, 100+m.Rank())
		e := t.wantCode("allocating different sizes", err, status.InvalidUsage)
		if !strings.Contains(e.Text, "rank 0 asked for 100") || !strings.Contains(e.Text, "rank 1 asked for 101") {
			t.failf("got %q, want both ranks and both sizes named", e.Text)
		}
		want := slices.Repeat([]int32{7}, 100)
		wantContents(t, "symmetric memory of one size", m.s, uploadSymmetric(t, m, want), want)
	})
}

func abortUnblocksAWaitForASignal(t *caseRun) {
	t.onEach(t.newTeam(1), func(m member) {
		t.must(accel.WaitSignal(m.s, m.Comm, uploadSymmetric(t, m, []uint64{0}), accel.Equal, 1))
		t.wantBlocked("a wait for a signal that nobody sends", t.record(m.s))
		t.must(m.Abort())
		t.wantCode("an aborted wait for a signal", t.syncUnblocked(m.s), status.Canceled)
	})
}

func freedSymmetricMemoryIsGone(t *caseRun) {
	ranks := t.newTeam(2)
	checkNoLeak(t, "symmetric memory", func() {
		t.onEach(ranks, func(m member) { t.must(uploadSymmetric(t, m, []int32{1}).Free()) })
	})
	checkNoLeak(t, "a communicator that had symmetric memory", func() {
		t.onEach(t.teamOf(ranks.devices()), func(m member) {
			uploadSymmetric(t, m, []int32{1})
			t.must(m.Close())
			t.must(m.s.Close())
		})
	})
}
