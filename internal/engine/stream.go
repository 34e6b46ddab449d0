package engine

import (
	"context"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/fifo"
	"github.com/accelkit/accelkit/internal/spin"
)

// stream carries commands through three stages. Submit copies them into the
// inbox. The issuer, a thread of the stream's own, hands them to the vendor and
// leaves a checkpoint wherever something is to be reported. The checkpoints are
// then reported in order, as the device reaches them (see report.go).
type stream struct {
	dev    *device
	native uintptr
	record *record
	// disown ends the arrangement by which closing the device stops the stream.
	disown func() bool

	submitted atomic.Uint64
	issued    atomic.Uint64 // the last checkpoint left
	reported  atomic.Uint64 // the last checkpoint reported
	resumed   atomic.Uint64 // the last Hold that may pass
	abandoned atomic.Uint64 // the first Hold that fails
	failure   atomic.Pointer[failure]
	stopped   atomic.Bool
	watching  atomic.Bool // the watcher reports, not the issuer; changes under mu
	settling  atomic.Bool // the issuer waits for the end of that
	threads   sync.WaitGroup

	mu          sync.Mutex
	inbox       []driver.Command
	checkpoints fifo.Queue[checkpoint]
	forIssuer   sync.Cond // commands, the end of a Hold, or of the watcher's turn
	forWatcher  sync.Cond // its turn
	forOthers   sync.Cond // issued or reported has moved

	issuer   issuer
	reporter reporter
}

// issuer is the part of a stream that only its issuing thread touches.
type issuer struct {
	seq        uint64 // of the command in hand
	passed     uint64 // where it last waited for the device in makeRoom
	busy       bool   // the vendor has been given work since the last event
	mayFault   bool   // and some of it was a Go kernel
	unreported bool   // there may be checkpoints that the watcher has not been given
	hasWatcher bool
	args       arguments
}

// failure is a stream's first, and is not fatal.
type failure struct {
	seq uint64
	err error
}

// NewStream implements driver.Device.
func (d *device) NewStream(ctx context.Context, o driver.StreamOptions, p driver.Progress) (driver.Handle, error) {
	return d.create(ctx, func() (_ object, err error) {
		s := &stream{dev: d}
		s.reporter.progress = p
		s.forIssuer.L, s.forWatcher.L, s.forOthers.L = &s.mu, &s.mu, &s.mu
		if s.record, err = d.records.take(); err != nil {
			return nil, err
		}
		if s.native, err = d.newNativeStream(o.Priority); err != nil {
			d.records.release(s.record)
			return nil, err
		}
		s.disown = context.AfterFunc(d.life, s.stop)
		s.spawn(s.issue)
		return s, nil
	})
}

func (d *device) newNativeStream(urgency int) (native uintptr, err error) {
	c := d.calls
	var least, greatest int32
	if err := c.Try(c.PriorityRange, uintptr(unsafe.Pointer(&least)), uintptr(unsafe.Pointer(&greatest))); err != nil {
		return 0, err
	}
	// To every vendor a lower number is more urgent.
	priority := -min(max(urgency, -int(max(least, greatest))), -int(min(least, greatest)))
	err = c.Try(c.StreamCreate, uintptr(unsafe.Pointer(&native)), c.Flags.Stream, uintptr(priority))
	return native, err
}

func (s *stream) spawn(work func()) {
	s.threads.Add(1)
	s.dev.spawn(func() {
		defer s.threads.Done()
		work()
	})
}

func (s *stream) destroy() error {
	s.disown()
	s.stop()
	s.threads.Wait()
	s.dev.records.release(s.record)
	return s.dev.calls.Do(s.dev.calls.StreamDestroy, s.native)
}

// stop makes the stream's threads end as soon as the vendor lets them.
func (s *stream) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped.Store(true)
	s.forIssuer.Broadcast()
	s.forWatcher.Broadcast()
	s.forOthers.Broadcast()
}

// Submit implements driver.Device.
func (d *device) Submit(h driver.Handle, commands []driver.Command) {
	s := find[*stream](d, h)
	if s == nil {
		return
	}
	s.mu.Lock()
	// Reslicing finds used commands, whose slices Set recycles.
	n := len(s.inbox)
	s.inbox = slices.Grow(s.inbox, len(commands))[:n+len(commands)]
	for i := range commands {
		s.inbox[n+i].Set(&commands[i])
	}
	s.submitted.Add(uint64(len(commands)))
	s.mu.Unlock()
	s.forIssuer.Signal()
}

// Notify implements driver.Device.
func (d *device) Notify(n driver.Notice) {
	if n.Kind != driver.Resume && n.Kind != driver.Abandon {
		return
	}
	s := find[*stream](d, n.Event.Stream)
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if n.Kind == driver.Abandon {
		s.abandoned.CompareAndSwap(0, n.Event.Seq)
	}
	s.resumed.Store(n.Event.Seq)
	s.forIssuer.Signal()
}

// await returns once ready is true, or false if the stream stops first.
// Whoever makes it true does so under mu, and then signals on.
func (s *stream) await(on *sync.Cond, ready func() bool) bool {
	over := func() bool { return s.stopped.Load() || ready() }
	if !spin.UntilLocked(over) {
		s.sleep(on, over)
	}
	return !s.stopped.Load()
}

func (s *stream) sleep(on *sync.Cond, over func() bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !over() {
		on.Wait()
	}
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
	if cp.start, err = s.dev.events.record(s.native, true); err != nil {
		return err
	}
	return s.run(c, cp)
}

func (s *stream) run(c *driver.Command, cp *checkpoint) error {
	switch c.Kind {
	case driver.Mark:
		return nil
	case driver.Hold:
		return s.hold()
	case driver.Wait:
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
		defer e.release()
		s.issuer.busy = true
		if err := s.dev.calls.Do(s.dev.calls.StreamWaitEvent, s.native, e.native, 0); err != nil {
			return err
		}
	}
	return source.failureBy(mark.Seq)
}

// holdEvent returns the event that stands for the checkpoint at seq, or nil if that has been reached.
func (s *stream) holdEvent(seq uint64) *event {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := &s.checkpoints
	after := sort.Search(q.Len(), func(i int) bool { return q.At(i).seq > seq })
	for i := after - 1; i >= 0; i-- {
		if e := q.At(i).end; e != nil {
			e.holders.Add(1)
			return e
		}
	}
	return nil
}

// setFailure keeps the earliest failure. One found by the watcher may come before one that the issuer found first.
func (s *stream) setFailure(seq uint64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := s.failure.Load(); f == nil || seq < f.seq {
		s.failure.Store(&failure{seq, err})
	}
}

// failureBy returns the stream's failure, if it came at or before seq.
func (s *stream) failureBy(seq uint64) error {
	if f := s.failure.Load(); f != nil && f.seq <= seq {
		return f.err
	}
	return nil
}
