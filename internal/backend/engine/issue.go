package engine

import (
	"sort"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/spin"
)

// issuer is the part of a stream that only its issuing thread touches.
type issuer struct {
	seq        uint64 // of the command in hand
	passed     uint64 // where it last waited for the device in makeRoom
	busy       bool   // the vendor has been given work since the last event
	mayFault   bool   // and some of it was a Go kernel
	unreported bool   // there may be checkpoints that the watcher has not been given
	hasWatcher bool
	launch     Launch
	kernels    recent[*kernel]
	memories   recent[*memory]
}

// issue is the issuing thread.
func (s *stream) issue() {
	var batch []driver.Command
	for s.idle(); !s.stopped.Load(); s.idle() {
		s.mu.Lock()
		batch, s.inbox = s.inbox, batch[:0]
		s.mu.Unlock()
		for i := 0; i < len(batch) && !s.stopped.Load(); i++ {
			s.issuer.seq++
			s.step(&batch[i])
		}
		s.flush()
	}
}

// flush starts what has been issued since the last event, before the issuer waits for anything.
func (s *stream) flush() {
	if !s.issuer.busy {
		return
	}
	if err := s.queue.Flush(); err != nil {
		s.dev.fail(s, err)
	}
}

// idle returns when there are commands to issue, or the stream has stopped.
// While it spins it reports checkpoints itself, so that a short command and a
// Sync wake no second thread.
func (s *stream) idle() {
	over := func() bool { return s.submitted.Load() > s.issuer.seq || s.stopped.Load() }
	for {
		before := s.reported.Load()
		if spin.UntilLocked(func() bool { s.poll(); return over() }) {
			return
		}
		if s.reported.Load() == before {
			break // else the program has just been told, and may be about to answer
		}
	}
	s.handOver()
	s.sleep(&s.forIssuer, over)
}

// step issues one command, or skips it if the stream has failed.
func (s *stream) step(c *driver.Command) {
	if s.issuer.unreported {
		// Any call below may block, and the checkpoints before it must not wait for that.
		s.poll()
		s.handOver()
	}
	cp := checkpoint{seq: s.issuer.seq, tell: c.Reported()}
	if s.failure.Load() != nil {
		s.skip(c)
	} else {
		cp.err = s.runTimed(c, &cp)
	}
	switch {
	case isFatal(cp.err):
		s.dev.fail(s, cp.err)
	case cp.err != nil:
		s.setFailure(cp.seq, cp.err)
		s.skip(c)
		s.leave(cp)
	case cp.tell || cp.comm != nil || cp.source != nil:
		s.leave(cp)
	}
}

func (s *stream) runTimed(c *driver.Command, cp *checkpoint) (err error) {
	if !c.Timed {
		return s.run(c, cp)
	}
	cp.timed = true
	if c.Kind == driver.Mark {
		return nil
	}
	if cp.start, err = s.queue.Record(true); err != nil {
		return err
	}
	return s.run(c, cp)
}

func (s *stream) run(c *driver.Command, cp *checkpoint) error {
	switch c.Kind {
	case driver.Mark:
		return nil
	case driver.Hold:
		s.flush()
		return s.hold()
	case driver.Wait:
		s.flush()
		return s.wait(c.Event, cp)
	}
	s.issuer.busy = true
	switch c.Kind {
	case driver.Copy:
		return s.copy(c.Dst, c.Src)
	case driver.Fill:
		return s.fill(c.Dst, c.Value)
	case driver.RunKernel:
		return s.launch(&c.Launch)
	case driver.RunCollective:
		return s.collective(c, cp)
	case driver.Put, driver.Get, driver.WaitSignal, driver.SymmetricBarrier:
		return s.remote(c, cp)
	}
	return status.Errorf(status.Unsupported, "the driver cannot run a command of kind %v", c.Kind)
}

// skip keeps other ranks from waiting for a command that will not run.
func (s *stream) skip(c *driver.Command) {
	var h driver.Handle
	switch c.Kind {
	case driver.RunCollective:
		h = c.Collective.Comm
	case driver.Put, driver.SymmetricBarrier:
		h = c.Remote.Comm
	default:
		return
	}
	if group := find[*comm](s.dev, h); group != nil {
		group.abort(errSkipped)
	}
}

// hold keeps back the issuer, and so gives the vendor nothing that could block another stream.
func (s *stream) hold() error {
	seq := s.issuer.seq
	s.await(&s.forIssuer, func() bool { return s.resumed.Load() >= seq })
	if s.abandoned.Load() == seq {
		return status.Errorf(status.Remote, "the work that the stream waited for failed")
	}
	return nil
}

// wait makes the device wait for another stream's Mark. To a vendor, an event
// that has not been recorded has been reached, so it first waits for that.
func (s *stream) wait(mark driver.Event, cp *checkpoint) error {
	source := find[*stream](s.dev, mark.Stream)
	if source == nil {
		return nil
	}
	source.await(&source.forOthers, func() bool { return source.issued.Load() >= mark.Seq })
	if source.reported.Load() < mark.Seq {
		// What comes before the Mark may yet turn out to have failed.
		cp.source, cp.sourceSeq = source, mark.Seq
	}
	if e := source.holdEvent(mark.Seq); e != nil {
		defer e.Release()
		s.issuer.busy = true
		if err := s.queue.Wait(e); err != nil {
			return err
		}
	}
	return source.failureBy(mark.Seq)
}

// holdEvent returns the event that stands for the checkpoint at seq, or nil if that has been reached.
func (s *stream) holdEvent(seq uint64) Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := &s.checkpoints
	after := sort.Search(q.Len(), func(i int) bool { return q.At(i).seq > seq })
	for i := after - 1; i >= 0; i-- {
		if e := q.At(i).end; e != nil {
			e.Retain()
			return e
		}
	}
	return nil
}
