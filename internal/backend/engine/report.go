package engine

import (
	"sync"

	"github.com/accelkit/accelkit/accel/driver"
)

// Checkpoints are reported by one thread at a time. The issuer does it while it
// has nothing to issue and has not yet gone to sleep. Before it does anything
// that might block, it hands over to the watcher, a second thread, which waits
// on the vendor's events until no checkpoint is left.

// checkpoint is a command whose end matters.
type checkpoint struct {
	seq uint64
	// end is nil if the vendor had been given nothing since the checkpoint before.
	start, end Event
	// tell asks for a call of Reached, and timed for an interval in it.
	tell, timed bool
	// err is how the command failed to be issued.
	err error
	// comm is the communicator of an operation that an abort cuts short.
	comm *comm
	// source is the stream of a Wait whose Mark had not been reported.
	source    *stream
	sourceSeq uint64
}

// reporter is the way to a stream's Progress.
type reporter struct {
	mu       sync.Mutex // a fatal failure may come from any thread
	progress driver.Progress
	failed   bool
	latest   int64 // the end of the last interval
}

// leave adds a checkpoint after all that has been issued.
func (s *stream) leave(cp checkpoint) {
	// A Wait needs no event of its own: its source's report says that it has ended.
	onlyWait := cp.source != nil && !cp.tell && cp.err == nil
	if cp.timed || s.issuer.busy && !onlyWait {
		var err error
		if s.issuer.mayFault {
			err = s.record.fetch(s.queue)
		}
		if err == nil {
			cp.end, err = s.queue.Record(cp.timed)
		}
		if err != nil {
			// With no event there is no telling when memory is safe to reuse.
			s.dev.fail(s, err)
			return
		}
		s.issuer.busy, s.issuer.mayFault = false, false
	}
	s.mu.Lock()
	s.checkpoints.Push(cp)
	s.issued.Store(cp.seq)
	s.issuer.unreported = !s.watching.Load()
	s.mu.Unlock()
	s.forOthers.Broadcast()
}

// poll lets the issuer report the checkpoints that have been reached. It does not block.
func (s *stream) poll() {
	for s.issuer.unreported && !s.stopped.Load() {
		// The watcher is idle, so nothing else changes the queue.
		cp := s.checkpoints.At(0)
		if cp.source != nil && cp.source.reported.Load() < cp.sourceSeq {
			return
		}
		if cp.end != nil {
			if reached, err := cp.end.Query(); err != nil {
				s.dev.fail(s, err)
				return
			} else if !reached {
				return
			}
		}
		s.issuer.unreported = s.report(*cp)
	}
}

// handOver gives the watcher the checkpoints that are left.
func (s *stream) handOver() {
	if !s.issuer.unreported {
		return
	}
	s.issuer.unreported = false
	s.mu.Lock()
	s.watching.Store(true)
	s.mu.Unlock()
	s.forWatcher.Signal()
	if !s.issuer.hasWatcher {
		s.issuer.hasWatcher = true
		s.spawn(s.watch)
	}
}

// watch is the watcher's thread.
func (s *stream) watch() {
	for s.await(&s.forWatcher, s.watching.Load) {
		s.mu.Lock()
		cp := *s.checkpoints.At(0)
		s.mu.Unlock()
		if source := cp.source; source != nil {
			source.await(&source.forOthers, func() bool { return source.reported.Load() >= cp.sourceSeq })
		}
		if cp.end != nil {
			if err := await(cp.end); err != nil {
				s.dev.fail(s, err)
				return
			}
		}
		s.report(cp)
	}
}

// report passes on the first checkpoint, which has been reached, and tells whether more are left.
func (s *stream) report(cp checkpoint) (more bool) {
	if cp.end != nil && s.dev.records.faulted() {
		s.dev.fail(s, errFaulted)
	}
	if s.dev.life.Err() != nil || s.dev.failure.Load() != nil {
		return false
	}
	if err := s.outcome(&cp); err != nil {
		s.setFailure(cp.seq, err)
		s.reportFailure(cp.seq, err)
	}
	var ran driver.Interval
	if cp.timed && s.failureBy(cp.seq) == nil {
		var err error
		if ran, err = s.interval(&cp); err != nil {
			s.dev.fail(s, err)
			return false
		}
	}
	if cp.tell {
		s.reporter.mu.Lock()
		s.reporter.progress.Reached(cp.seq, ran)
		s.reporter.mu.Unlock()
	}

	s.mu.Lock()
	s.checkpoints.Pop()
	s.reported.Store(cp.seq)
	more = s.checkpoints.Len() > 0
	endOfTurn := !more && s.watching.Swap(false)
	s.mu.Unlock()
	s.forOthers.Broadcast()
	if endOfTurn && s.settling.Load() {
		s.forIssuer.Signal()
	}
	release(cp.start)
	release(cp.end)
	return more
}

// outcome returns how the checkpoint's own command failed, if it did.
func (s *stream) outcome(cp *checkpoint) error {
	err := cp.err
	if cp.source != nil && err == nil {
		err = cp.source.failureBy(cp.sourceSeq)
	}
	if cp.comm != nil {
		if s.failureBy(cp.seq-1) != nil {
			// It was issued before that was known, and ran on what the failure left.
			cp.comm.abort(errSkipped)
		}
		if ended := cp.comm.end(s); err == nil {
			err = ended
		}
	}
	return err
}

// reportFailure tells Progress of a failure, unless it has been told of one.
func (s *stream) reportFailure(seq uint64, err error) bool {
	r := &s.reporter
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failed {
		return false
	}
	r.failed = true
	r.progress.Failed(seq, err)
	return true
}

func (s *stream) interval(cp *checkpoint) (t driver.Interval, err error) {
	first := cp.start
	if first == nil {
		first = cp.end
	}
	// The start first: after a long silence a clock may take it as its anchor, and the end is then near it.
	if t.Start, err = first.Time(); err != nil {
		return t, err
	}
	if t.End = t.Start; first != cp.end {
		if t.End, err = cp.end.Time(); err != nil {
			return t, err
		}
	}
	// Rounding must not make time run backwards.
	t.Start = max(t.Start, s.reporter.latest)
	t.End = max(t.End, t.Start)
	s.reporter.latest = t.End
	return t, nil
}

// settle returns when everything issued before the command in hand has ended,
// with an error if any of it failed. The issuer calls it before it touches host memory itself.
func (s *stream) settle() error {
	if err := s.pass(); err != nil {
		return err
	}
	s.settling.Store(true)
	defer s.settling.Store(false)
	if !s.await(&s.forIssuer, func() bool { return !s.watching.Load() }) {
		return errClosed
	}
	return s.failureBy(s.issuer.seq)
}

// pass blocks the issuer until the vendor has done all that it was given.
func (s *stream) pass() error { return fatal(finish(s.queue)) }
