package conformance

import (
	"math/rand/v2"
	"time"

	"github.com/accelkit/accelkit/accel"
)

// The steps that cases are made of. Each fails the case on any error.

func (t *caseRun) newStream(opts ...accel.StreamOption) *accel.Stream {
	return t.streamOn(t.dev, opts...)
}

func (t *caseRun) streamOn(dev *accel.Device, opts ...accel.StreamOption) *accel.Stream {
	s, err := dev.NewStream(opts...)
	t.must(err)
	t.keep(s)
	return s
}

func (t *caseRun) sync(s *accel.Stream) { t.must(s.Sync(t.ctx)) }

func (t *caseRun) record(s *accel.Stream) *accel.Event {
	e, err := s.Record()
	t.must(err)
	return e
}

func (t *caseRun) hold(s *accel.Stream) (release func()) {
	release, err := s.Hold()
	t.must(err)
	return release
}

// blockedTime is how long work that must be blocked is given to show that it is not.
const blockedTime = 15 * time.Millisecond

// wantBlocked checks that an event has still not ended after blockedTime.
func (t *caseRun) wantBlocked(what string, e *accel.Event) {
	time.Sleep(blockedTime)
	done, err := e.Query()
	if t.must(err); done {
		t.failf("%s: got an event that has ended, want it still waiting", what)
	}
}

// settledHealth returns the device's health after trimming the pool, so that every free has reached the driver.
func (t *caseRun) settledHealth() accel.Health {
	t.must(t.dev.Trim(t.ctx))
	health, err := t.dev.Health(t.ctx)
	t.must(err)
	return health
}

func alloc[T accel.Element](t *caseRun, dev *accel.Device, n int) *accel.Buffer[T] {
	b, err := accel.Alloc[T](dev, n)
	t.must(err)
	t.freeAtEnd(b)
	return b
}

func allocHost[T accel.Element](t *caseRun, dev *accel.Device, n int) *accel.HostBuffer[T] {
	b, err := accel.AllocHost[T](dev, n)
	t.must(err)
	t.freeAtEnd(b)
	return b
}

// upload returns a buffer on the stream's device that the stream fills with values.
func upload[T accel.Element](t *caseRun, s *accel.Stream, values []T) *accel.Buffer[T] {
	b := alloc[T](t, s.Device(), len(values))
	t.must(b.Write(t.ctx, s, values))
	return b
}

func download[T accel.Element](t *caseRun, s *accel.Stream, b *accel.Buffer[T]) []T {
	values := make([]T, b.Len())
	t.must(b.Read(t.ctx, s, values))
	return values
}

// wantEqual compares two slices, and names the first element that differs.
func wantEqual[T comparable](t *caseRun, what string, got, want []T) {
	if len(got) != len(want) {
		t.failf("%s: got %d elements, want %d", what, len(got), len(want))
	}
	if equalBytes(got, want) {
		return
	}
	first, wrong := -1, 0
	for i := len(got) - 1; i >= 0; i-- {
		if got[i] != want[i] {
			first, wrong = i, wrong+1
		}
	}
	if wrong > 0 {
		t.failf("%s: element %d of %d: got %v, want %v (%d differ)", what, first, len(got), got[first], want[first], wrong)
	}
}

// equalBytes is a short cut for the megabytes of bytes that the memory cases compare.
func equalBytes(got, want any) bool {
	g, ok := got.([]byte)
	return ok && string(g) == string(want.([]byte))
}

func wantContents[T accel.Element](t *caseRun, what string, s *accel.Stream, b *accel.Buffer[T], want []T) {
	wantEqual(t, what, download(t, s, b), want)
}

// noise returns n bytes that are the same for the same seed, and in which a misplaced piece shows.
func noise(seed byte, n int) []byte {
	const block = 65521 // a prime, so that no power of two lines two blocks up
	b := make([]byte, n)
	random := rand.NewChaCha8([32]byte{seed})
	_, _ = random.Read(b[:min(n, block)]) // it never fails
	for done := block; done < n; done += block {
		copy(b[done:], b[:block])
		_, _ = random.Read(b[done:min(n, done+8)])
	}
	return b
}

// checkNoLeak checks that use does not change the device's count of objects. It runs once before, to fill any caches.
func checkNoLeak(t *caseRun, what string, use func()) {
	use()
	before := t.settledHealth()
	use()
	if after := t.settledHealth(); after.Objects != before.Objects {
		t.failf("after using and closing %s: got %d objects, want %d", what, after.Objects, before.Objects)
	}
}

// allocInPieces allocates size bytes in one buffer, or in the fewest that the device's limit on a buffer allows.
func (t *caseRun) allocInPieces(size int64) []*accel.Buffer[uint8] {
	count := int64(1)
	if most := t.info.MaxBufferBytes; most > 0 {
		count = (size + most - 1) / most
	}
	pieces := make([]*accel.Buffer[uint8], count)
	for i := range pieces {
		pieces[i] = alloc[uint8](t, t.dev, int(size/count))
	}
	return pieces
}

func (t *caseRun) freeAll(buffers []*accel.Buffer[uint8]) {
	for _, b := range buffers {
		t.must(b.Free())
	}
}
