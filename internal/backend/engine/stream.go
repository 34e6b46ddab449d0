package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/fifo"
	"github.com/accelkit/accelkit/internal/spin"
)

// stream carries commands through three stages. Submit copies them into the
// inbox. The issuer, a thread of the stream's own, hands them to the vendor and
// leaves a checkpoint wherever something is to be reported (issue.go). The
// checkpoints are then reported in order, as the device reaches them (report.go).
type stream struct {
	dev    *device
	queue  Queue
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

// failure is a stream's first, and is not fatal.
type failure struct {
	seq uint64
	err error
}

// NewStream implements driver.Device.
func (d *device) NewStream(ctx context.Context, o driver.StreamOptions, p driver.Progress) (driver.Handle, error) {
	return d.create(ctx, func() (_ object, err error) {
		s := &stream{dev: d}
		s.reporter.progress, s.issuer.launch.Locate = p, s.located
		s.forIssuer.L, s.forWatcher.L, s.forOthers.L = &s.mu, &s.mu, &s.mu
		if s.record, err = d.records.take(); err != nil {
			return nil, err
		}
		if s.queue, err = d.context.NewQueue(o.Priority); err != nil {
			d.records.release(s.record)
			return nil, err
		}
		s.disown = context.AfterFunc(d.life, s.stop)
		s.spawn(s.issue)
		return s, nil
	})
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
	s.mu.Lock()
	for s.checkpoints.Len() > 0 {
		cp := s.checkpoints.Pop()
		release(cp.start)
		release(cp.end)
	}
	s.mu.Unlock()
	s.dev.records.release(s.record)
	return s.queue.Close()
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
