package queue

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/adapter"
	"github.com/accelkit/accelkit/internal/spin"
)

type stream struct {
	set      *Set
	progress driver.Progress
	worker   Worker

	submitted atomic.Uint64
	ended     atomic.Uint64 // stored after the command's reports
	resumed   atomic.Uint64 // the last Hold that may pass
	abandoned atomic.Uint64 // the first Hold that fails
	failure   atomic.Pointer[failure]
	stopped   atomic.Bool

	mu       sync.Mutex
	pending  batch
	arrived  sync.Cond    // for this stream's goroutine: commands, or the end of a Hold
	advanced sync.Cond    // for other streams: ended has moved
	watchers atomic.Int32 // asleep on advanced
}

// batch is the commands that the goroutine takes at one time.
type batch struct {
	commands []driver.Command
	graphs   [][]driver.Command // one for each Replay among them
}

// add reslices to find a used command, whose slices Set recycles.
func (b *batch) add(c *driver.Command) {
	n := len(b.commands)
	b.commands = slices.Grow(b.commands, 1)[:n+1]
	b.commands[n].Set(c)
}

type failure struct {
	seq uint64
	err error
}

func newStream(set *Set, p driver.Progress, w Worker) *stream {
	s := &stream{set: set, progress: p, worker: w}
	s.arrived.L, s.advanced.L = &s.mu, &s.mu
	return s
}

func (s *stream) submit(commands []driver.Command) {
	for len(commands) > 0 && s.ended.Load() == s.submitted.Load() && s.quick(&commands[0]) {
		// The goroutine looks at pending, not at these counters, for its work.
		s.step(&commands[0])
		s.submitted.Add(1)
		commands = commands[1:]
	}
	if len(commands) == 0 {
		return
	}
	s.mu.Lock()
	for i := range commands {
		s.pending.add(&commands[i])
	}
	s.submitted.Add(uint64(len(commands)))
	s.mu.Unlock()
	s.arrived.Signal()
}

func (s *stream) replay(graph []driver.Command) {
	s.mu.Lock()
	s.pending.add(&driver.Command{Kind: driver.Replay})
	s.pending.graphs = append(s.pending.graphs, graph)
	s.submitted.Add(uint64(len(graph)))
	s.mu.Unlock()
	s.arrived.Signal()
}

func (s *stream) quick(c *driver.Command) bool {
	switch c.Kind {
	case driver.Mark:
		return true
	case driver.Wait, driver.Hold:
		return false
	}
	return s.worker.Quick != nil && s.worker.Quick(c)
}

func (s *stream) work() {
	var taken batch
	for {
		s.mu.Lock()
		for len(s.pending.commands) == 0 && !s.stopped.Load() {
			s.arrived.Wait()
		}
		taken, s.pending = s.pending, batch{taken.commands[:0], taken.graphs[:0]}
		s.mu.Unlock()
		s.stepThrough(taken)
		clear(taken.graphs) // so that a released one can be collected
		if s.stopped.Load() {
			return
		}
		spin.Until(func() bool { return s.submitted.Load() > s.ended.Load() })
	}
}

func (s *stream) stepThrough(b batch) {
	for i := 0; i < len(b.commands) && !s.stopped.Load(); i++ {
		if b.commands[i].Kind == driver.Replay {
			s.stepThrough(batch{commands: b.graphs[0]})
			b.graphs = b.graphs[1:]
			continue
		}
		if s.worker.Peek != nil {
			s.worker.Peek(b.commands[i+1:])
		}
		s.step(&b.commands[i])
	}
}

// step runs or skips the next command, and reports it.
func (s *stream) step(c *driver.Command) {
	seq := s.ended.Load() + 1
	var ran driver.Interval
	switch {
	case s.failure.Load() == nil:
		if c.Timed {
			ran.Start = now()
		}
		err := s.run(seq, c)
		if s.set.ctx.Err() != nil {
			return
		}
		if err != nil {
			s.failure.Store(&failure{seq, err})
			s.progress.Failed(seq, err)
			ran.Start = 0
		} else if c.Timed {
			ran.End = now()
		}
	case s.worker.Skip != nil && c.Kind != driver.Mark && c.Kind != driver.Wait && c.Kind != driver.Hold:
		s.worker.Skip(seq, c)
	}
	if c.Reported() {
		s.progress.Reached(seq, ran)
	}
	s.ended.Store(seq)
	if c.Kind == driver.Mark && s.watchers.Load() > 0 {
		s.wake(&s.advanced)
	}
}

func (s *stream) run(seq uint64, c *driver.Command) (err error) {
	switch c.Kind {
	case driver.Mark:
		return nil
	case driver.Wait:
		if other := s.set.find(c.Event.Stream); other != nil {
			return other.await(c.Event.Seq)
		}
		return nil
	case driver.Hold:
		return s.hold(seq)
	}
	defer func() {
		if r := recover(); r != nil {
			err = adapter.PanicError(r)
		}
	}()
	return s.worker.Run(s.set.ctx, seq, c)
}

// await blocks another stream until this one has passed a Mark.
func (s *stream) await(seq uint64) error {
	over := func() bool { return s.ended.Load() >= seq || s.stopped.Load() }
	if !spin.Until(over) {
		s.watchers.Add(1)
		s.sleep(&s.advanced, over)
		s.watchers.Add(-1)
	}
	if f := s.failure.Load(); f != nil && f.seq <= seq {
		return f.err
	}
	return nil
}

func (s *stream) hold(seq uint64) error {
	s.sleep(&s.arrived, func() bool { return s.resumed.Load() >= seq || s.stopped.Load() })
	if s.abandoned.Load() == seq {
		return status.Errorf(status.Remote, "the work that the stream waited for failed")
	}
	return nil
}

func (s *stream) endHold(seq uint64, abandon bool) {
	if abandon {
		s.abandoned.CompareAndSwap(0, seq)
	}
	s.resumed.Store(seq)
	s.wake(&s.arrived)
}

func (s *stream) stop() {
	s.stopped.Store(true)
	s.wake(&s.arrived)
	s.wake(&s.advanced)
}

func (s *stream) sleep(on *sync.Cond, over func() bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for !over() {
		on.Wait()
	}
}

// wake takes the lock so that a sleeper is not between its test and its sleep.
func (s *stream) wake(on *sync.Cond) {
	s.mu.Lock()
	defer s.mu.Unlock()
	on.Broadcast()
}

var started = time.Now()

// now is Unix time that never runs backwards.
func now() int64 { return started.UnixNano() + int64(time.Since(started)) }
