package accel

import (
	"context"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/fifo"
)

const (
	// A slice moves in chunks, so that the program copies one while the device copies another.
	chunkBytes   = 1 << 20
	stagingBytes = 8 * chunkBytes
	cacheLine    = 64
)

// staging is pinned memory through which one stream moves ordinary slices in
// one direction. Each stream has its own, so a blocked one starves no other.
type staging struct {
	sem  chan struct{} // a mutex whose wait a context can cancel
	area view          // allocated at first use

	// Writes use the area as a ring buffer: head counts the bytes ever reserved, and tail
	// those free again.
	head, tail int64
	inFlight   fifo.Queue[stagedChunk]
}

// stagedChunk is a part of the ring that a queued copy reads.
type stagedChunk struct {
	end int64  // the value of head after it
	seq uint64 // the number of the copy
}

func newStaging() staging { return staging{sem: make(chan struct{}, 1)} }

// lock gives the caller the staging area, which it allocates at first use. If it
// succeeds, the caller must unlock.
func (st *staging) lock(ctx context.Context, op opLabel, s *Stream) error {
	if ctx.Err() != nil {
		return s.waitError(op, contextError(ctx))
	}
	select {
	case st.sem <- struct{}{}:
	case <-ctx.Done():
		return s.waitError(op, contextError(ctx))
	case <-s.dev.Done():
		return s.dev.Err()
	}
	s.mu.Lock()
	err := s.usableLocked() // or the area would be allocated again after free
	s.mu.Unlock()
	if err == nil && !st.area.valid() {
		var views []view
		if views, err = allocHost(ctx, op, stagingBytes, s.dev); err == nil {
			st.area = views[0]
		}
	}
	if err != nil {
		st.unlock()
	}
	return s.dev.wrap(op, err)
}

func (st *staging) unlock() { <-st.sem }

// free releases the area in the background, once any Write or Read that is using it has returned.
func (st *staging) free(d *Device) {
	pending := d.releases.begin(otherResource, nil)
	go func() {
		defer d.releases.end(pending)
		st.sem <- struct{}{}
		area := st.area
		st.area = view{}
		st.unlock()
		if area.valid() {
			_, _ = area.free() // whole, live, and in no graph
			<-area.release(area.host.unpin)
		}
	}()
}

// reserve returns the offset of size bytes that no queued copy still reads.
func (st *staging) reserve(ctx context.Context, s *Stream, size int64) (int64, error) {
	for st.inFlight.Len() > 0 && (position{s.stream, st.inFlight.At(0).seq}).ended() {
		st.tail = st.inFlight.Pop().end
	}
	if st.inFlight.Len() == 0 {
		st.head, st.tail = 0, 0 // start again where the cache is warm
	}
	start := st.head
	if room := stagingBytes - start%stagingBytes; room < size {
		start += room
	}
	end := start + (size+cacheLine-1)/cacheLine*cacheLine
	for end-st.tail > stagingBytes && st.inFlight.Len() > 0 {
		if err := s.await(ctx, st.inFlight.At(0).seq); err != nil {
			return 0, err
		}
		st.tail = st.inFlight.Pop().end
	}
	st.head = end
	return start % stagingBytes, nil
}

// checkTransfer refuses a Write or Read before any part of it is queued.
func (s *Stream) checkTransfer(op opLabel, v *view, slice []byte) error {
	if err := s.check(op); err != nil {
		return err
	}
	if s.capture != nil {
		return s.dev.wrap(op, errCapturing("given a slice; Copy a host buffer"))
	}
	if err := s.checkBuffer(op, v, "the buffer"); err != nil {
		return err
	}
	if int64(len(slice)) != v.size {
		return s.dev.wrap(op, status.Errorf(status.InvalidArgument,
			"the lengths differ: the slice has %d elements and the buffer %d", len(slice)/v.elem.Size(), v.len()))
	}
	return nil
}

func (s *Stream) write(ctx context.Context, op opLabel, dst *view, src []byte) (err error) {
	if err := s.checkTransfer(op, dst, src); err != nil || len(src) == 0 {
		return err
	}
	op.bytes = dst.size
	st := &s.writes
	if err := st.lock(ctx, op, s); err != nil {
		return err
	}
	defer st.unlock()
	var queued int64
	defer func() {
		if 0 < queued && queued < dst.size && dst.live() {
			s.failTorn(op, queued, err)
		}
	}()
	for done := int64(0); done < dst.size; done += chunkBytes {
		size := min(chunkBytes, dst.size-done)
		offset, err := st.reserve(ctx, s, size)
		if err != nil {
			return s.waitError(op, err)
		}
		staged, part := st.area.bytes(offset, size), dst.bytes(done, size)
		copy(staged.data(), src[done:])
		end, err := s.copyWithin(ctx, op, &part, &staged, "the buffer", "staging")
		if end.stream != nil {
			st.inFlight.Push(stagedChunk{st.head, end.seq})
			queued += size
		}
		if err != nil {
			return err
		}
		if size == chunkBytes {
			s.markThrough(end.seq) // so that this chunk comes free before the next has ended
		}
	}
	return nil
}

// read copies src to dst through the staging area, with as many chunks in flight as that
// has room for. A cancelled read need not wait for those: the next copy into the area is
// later on the same stream.
func (s *Stream) read(ctx context.Context, op opLabel, src *view, dst []byte) error {
	if err := s.checkTransfer(op, src, dst); err != nil {
		return err
	}
	if len(dst) == 0 {
		return s.sync(ctx, op)
	}
	op.bytes = src.size
	st := &s.reads
	if err := st.lock(ctx, op, s); err != nil {
		return err
	}
	defer st.unlock()

	const slots = stagingBytes / chunkBytes
	var arrivals [slots]Event
	slot := func(done int64) (*Event, view) {
		i := done / chunkBytes % slots
		return &arrivals[i], st.area.bytes(i*chunkBytes, min(chunkBytes, src.size-done))
	}
	for queued, done := int64(0), int64(0); done < src.size; done += chunkBytes {
		for ; queued < min(src.size, done+stagingBytes); queued += chunkBytes {
			arrival, staged := slot(queued)
			part := src.bytes(queued, staged.size)
			_, err := s.copyWithin(ctx, op, &staged, &part, "staging", "the buffer")
			if err == nil {
				arrival.position, arrival.after, err = s.mark(op)
			}
			if err != nil {
				return err
			}
		}
		arrival, staged := slot(done)
		if err := s.syncTo(ctx, op, arrival.position.seq, arrival.after); err != nil {
			return err
		}
		copy(dst[done:], staged.data())
	}
	return nil
}
