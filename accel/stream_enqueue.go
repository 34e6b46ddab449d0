package accel

import (
	"context"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

const (
	// maxInFlight is how many commands a stream may be behind before queueing waits.
	maxInFlight = 8192
	// markEvery is how often a Mark is slipped in, so that progress shows on a
	// stream that nobody waits for.
	markEvery = 256
)

// enqueue is the way of every command to the driver. build fills the command in
// under the stream's lock, calling s.use for each resource that it names; if it
// fails, nothing is queued. ctx is nil for a call that has none.
func (s *Stream) enqueue(ctx context.Context, op opLabel, build func(*driver.Command) error) (position, error) {
	if s.timeline.submitted.Load()-s.timeline.reached.Load() >= maxInFlight {
		if err := s.catchUp(ctx); err != nil {
			return position{}, s.waitError(op, err)
		}
	}
	if s.track != nil {
		s.dev.logTraceError(s.track.Relieve())
	}

	if s.dev.driver.address.Sync {
		s.dev.inner.Poll() // to see whether the command that blocked the stream has ended
	}

	s.mu.Lock()
	s.markCollectiveLocked(&op)
	cmd := &s.command[0]
	*cmd = driver.Command{Site: op.site}
	err := s.usableLocked()
	if err == nil {
		err = build(cmd)
	}
	if err != nil || s.capture != nil {
		if err == nil {
			err = s.capture.add(op, cmd)
		}
		s.mu.Unlock()
		return position{}, s.dev.wrap(op, err)
	}
	syncing := s.dev.driver.address.Sync && cmd.Kind != driver.Mark
	end := s.submitLocked(op)
	if syncing || s.seq-s.marked.Load() >= markEvery {
		s.markLocked()
	}
	// Behind a command that needs the program to go on, waiting would deadlock.
	syncing = syncing && position{s, s.lastBlocking}.ended()
	s.mu.Unlock()

	// A failure that is reported later finds this command in the history.
	if op.subject != nil {
		if failed := s.timeline.errAt(end.seq); failed != nil {
			s.abortSkippedCollectives(entry{opLabel: op, seq: end.seq}.commands(), failed)
		}
	}
	if syncing {
		if err := s.await(ctx, end.seq); err != nil {
			return end, s.waitError(op, err)
		}
		return end, s.timeline.errAt(end.seq)
	}
	return end, nil
}

// submitLocked hands s.command to the driver.
func (s *Stream) submitLocked(op opLabel) position {
	cmd := &s.command[0]
	s.seq += op.length()
	if mayBlock(cmd.Kind) || cmd.Kind == driver.Replay && op.subject.(*Graph).mayBlock {
		s.lastBlocking = s.seq
	}
	if cmd.Kind != driver.Mark {
		s.addToHistory(entry{opLabel: op, seq: s.seq, kind: cmd.Kind})
	}
	s.timeline.submitted.Store(s.seq)
	if s.dev.failure.Load() == nil {
		commands := s.command[:]
		if s.track != nil {
			commands = s.traceLocked(op)
		}
		s.dev.inner.Submit(s.handle, commands)
	}
	if cmd.Kind == driver.Mark {
		s.marked.Store(s.seq)
	}
	return position{s, s.seq}
}

// use notes that the command being built uses a resource, and reports whether it is live.
func (s *Stream) use(r ref) bool {
	if s.capture != nil {
		return s.capture.retain(r)
	}
	return r.useAt(position{s, s.seq + 1})
}

// markLocked makes sure that the stream ends in a Mark.
func (s *Stream) markLocked() {
	if s.seq > s.marked.Load() {
		s.submitMarkLocked()
	}
}

func (s *Stream) submitMarkLocked() {
	s.command[0] = driver.Command{Kind: driver.Mark}
	s.submitLocked(opLabel{})
}

// mark returns the stream's end, which is a Mark, and what that comes after.
func (s *Stream) mark(op opLabel) (position, vectorClock, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.usableLocked()
	if s.capture != nil {
		err = errCapturing("waited for")
	}
	if err != nil {
		return position{}, nil, s.dev.wrap(op, err)
	}
	s.markLocked()
	return position{s, s.seq}, s.after, nil
}

// markThrough makes sure that the driver will report passing seq. A command that
// was refused after noting its uses leaves seq one past the end; the Mark then takes its number.
func (s *Stream) markThrough(seq uint64) {
	if s.marked.Load() >= seq {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.marked.Load() < seq {
		s.submitMarkLocked()
	}
}

// catchUp waits until the stream is within its window again.
func (s *Stream) catchUp(ctx context.Context) error {
	for {
		s.dev.inner.Poll()
		reached := s.timeline.reached.Load()
		submitted := s.timeline.submitted.Load()
		if submitted-reached < maxInFlight {
			return nil
		}
		if err := s.await(ctx, submitted-maxInFlight+1); err != nil {
			return err
		}
	}
}

// await waits for a command to end, well or badly. With a nil ctx it gives up
// when the stream makes no progress for the stall time.
func (s *Stream) await(ctx context.Context, seq uint64) error {
	s.markThrough(seq)
	if ctx != nil {
		return s.timeline.wait(ctx, seq)
	}
	for {
		before := s.timeline.reached.Load()
		if before >= seq {
			return nil
		}
		stall, cancel := s.dev.stallContext()
		err := s.timeline.wait(stall, seq)
		cancel()
		if status.Of(err) != status.Timeout || s.timeline.reached.Load() == before {
			return err
		}
	}
}

// queue is enqueue for a call that has no context.
func (s *Stream) queue(op opLabel, build func(*driver.Command) error) error {
	_, err := s.enqueue(noContext, op, build)
	return err
}

// noContext stands for the context of a call that has none.
var noContext context.Context

// mayBlock reports whether a command of this kind may wait for work that the program has yet to queue.
func mayBlock(k driver.Kind) bool {
	return k == driver.Wait || k == driver.Hold || k == driver.RunCollective ||
		k == driver.WaitSignal || k == driver.SymmetricBarrier
}
