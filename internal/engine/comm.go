package engine

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/native"
	"github.com/accelkit/accelkit/internal/spin"
)

const (
	// pollEvery is how soon a failure in the background is noticed while operations run.
	pollEvery = 20 * time.Millisecond
	// callGrace is how long an abort waits for a call on the communicator to
	// return. One that takes longer is stuck, and the abort is what ends it.
	callGrace = time.Second
	// flushTime bounds the sending of what is left when a communicator is
	// released, and closingFlushTime the same once its device is closing.
	flushTime        = 30 * time.Second
	closingFlushTime = time.Second
)

var (
	errAborted = status.Errorf(status.Canceled, "the communicator was aborted")
	errSkipped = status.Errorf(status.Canceled, "the communicator was aborted because a stream that uses it failed")
)

// comm is one rank of a communicator. A thread of its own, the supervisor,
// polls it while it has operations running, and is the one that ends it.
type comm struct {
	dev        *device
	lib        Collectives
	calls      *CollectiveCalls
	native     uintptr
	rank, size int
	// scratch is a word that barriers add up. Its value means nothing, so all communicators share it.
	scratch uintptr

	// turn is held for each call on native, which is freed once failure is set.
	turn     chan struct{}
	state    int32
	failure  atomic.Pointer[status.Error]
	failed   chan struct{}
	released chan struct{}
	busy     chan struct{} // an operation has begun

	mu      sync.Mutex
	running []operation // oldest first
}

// operation is a command that has been issued and is not known to have ended.
type operation struct {
	stream *stream // nil for one of the engine's own
	number uint64
	// For a WaitSignal, where the signal is and a value that ends the wait.
	signal  uintptr
	passKey uint64
}

// NewCommID implements driver.Communicator.
func (d *device) NewCommID(ctx context.Context) ([]byte, error) {
	if d.collectives.absent != nil {
		return nil, d.collectives.absent
	}
	return call(ctx, d, func() ([]byte, error) {
		lib := d.collectives.lib
		calls := lib.Common()
		id := make([]byte, calls.IDSize)
		return id, explained(lib, 0, calls.NewID.Name(), calls.NewID.Call(uintptr(unsafe.Pointer(&id[0]))))
	}, nil)
}

// explained returns the error for a collective library's status, or nil for 0.
func explained(lib Collectives, comm uintptr, what string, number int) error {
	if number == 0 {
		return nil
	}
	if cause := lib.Explain(comm); cause != "" {
		return lib.Common().Statuses.Errorf(number, "%s failed: %s", what, cause)
	}
	return lib.Common().Statuses.Errorf(number, "%s failed", what)
}

// Join implements driver.Communicator.
func (d *device) Join(ctx context.Context, id []byte, rank, size int) (driver.Handle, error) {
	if d.collectives.absent != nil {
		return 0, d.collectives.absent
	}
	lib := d.collectives.lib
	if want := lib.Common().IDSize; len(id) != want {
		return 0, status.Errorf(status.InvalidArgument,
			"the communicator id was made by another driver: it has %d bytes, not %d", len(id), want)
	}
	id = slices.Clone(id) // the work may outlast this call
	return d.create(ctx, func() (_ object, err error) {
		c := &comm{
			dev: d, lib: lib, calls: lib.Common(), rank: rank, size: size,
			turn: make(chan struct{}, 1), busy: make(chan struct{}, 1),
			failed: make(chan struct{}), released: make(chan struct{}),
		}
		if c.scratch, err = d.barrierRoom.atLeast(d, 4); err != nil {
			return nil, err
		}
		var number int
		c.native, number = lib.Join(id, rank, size, d.ordinal)
		if err := c.finish(ctx, "joining", number); err != nil {
			if c.native != 0 {
				c.calls.Abort.Fast(c.native)
			}
			return nil, err
		}
		d.spawn(c.supervise)
		return c, nil
	})
}

// invoke makes a call on the communicator, unless it has failed. It returns once
// the library has done what it left to its own threads, so that what the call
// queues on a stream is there.
func (c *comm) invoke(f native.Func, args ...uintptr) error {
	return c.inTurn(f.Name(), func() int { return f.Fast(args...) })
}

func (c *comm) inTurn(what string, work func() int) error {
	number, err := c.locked(work)
	if err != nil || number == 0 {
		return err
	}
	return c.finish(context.Background(), what, number)
}

func (c *comm) locked(work func() int) (int, error) {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	if err := c.failure.Load(); err != nil {
		return 0, err
	}
	return work(), nil
}

// finish takes the status of a call, and polls for as long as it is "in progress".
func (c *comm) finish(ctx context.Context, what string, number int) (err error) {
	over := func() bool {
		if number == c.calls.Pending {
			number, err = c.locked(func() int { return c.lib.State(c.native, &c.state) })
		}
		return number != c.calls.Pending
	}
	for pause := spin.Budget; !spin.UntilLocked(over); pause = min(2*pause, pollEvery/4) {
		// NCCL may leave every operation to a thread, and Go's own sleep can take a millisecond.
		limit := unix.NsecToTimeval(int64(pause))
		_, _ = unix.Select(0, nil, nil, nil, &limit)
		select {
		case <-c.dev.life.Done():
			return errClosed
		case <-ctx.Done():
			return status.From(ctx.Err())
		default:
		}
	}
	if err != nil || number == 0 {
		return err
	}
	return c.explain(what, number)
}

func (c *comm) explain(what string, number int) (err error) {
	if _, failure := c.locked(func() int { err = explained(c.lib, c.native, what, number); return 0 }); failure != nil {
		return failure
	}
	return err
}

// abort fails the communicator, unless it has failed already. It does not block.
func (c *comm) abort(cause error) {
	if c.failure.CompareAndSwap(nil, status.From(cause)) {
		close(c.failed)
	}
}

// Abort implements driver.Communicator.
func (d *device) Abort(_ context.Context, h driver.Handle) error {
	c := find[*comm](d, h)
	if c == nil {
		return unknownHandle("a communicator", h)
	}
	c.abort(errAborted)
	return nil
}

// Waiting implements driver.Communicator. No vendor tells which ranks are missing.
func (d *device) Waiting(_ context.Context, h driver.Handle) (driver.Waiting, error) {
	c := find[*comm](d, h)
	if c == nil {
		return driver.Waiting{}, unknownHandle("a communicator", h)
	}
	for _, op := range c.operations() {
		if op.number != 0 {
			return driver.Waiting{Number: op.number}, nil
		}
	}
	return driver.Waiting{}, nil
}

func (c *comm) operations() []operation {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.running)
}

// begin notes an operation that is about to be issued, and returns c for the checkpoint that will call end.
func (c *comm) begin(op operation) *comm {
	c.mu.Lock()
	c.running = append(c.running, op)
	c.mu.Unlock()
	select {
	case c.busy <- struct{}{}:
	default:
	}
	return c
}

// end notes that the device has passed a stream's oldest operation. An aborted
// one ends like any other, so it has succeeded only if the communicator still stands.
func (c *comm) end(s *stream) error {
	c.check()
	c.mu.Lock()
	i := slices.IndexFunc(c.running, func(op operation) bool { return op.stream == s })
	c.running = slices.Delete(c.running, i, i+1)
	c.mu.Unlock()
	if err := c.failure.Load(); err != nil {
		return err
	}
	return nil
}

// check aborts the communicator if the library has met a failure in the
// background. It does not wait for a call that is under way.
func (c *comm) check() {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	default:
		return
	}
	if c.failure.Load() != nil {
		return
	}
	if number := c.lib.State(c.native, &c.state); number != 0 && number != c.calls.Pending {
		c.abort(explained(c.lib, c.native, "the communicator", number))
	}
}

// destroy does not wait: ending a communicator can take its other ranks, which
// the same goroutine may be about to release.
func (c *comm) destroy() error {
	c.dev.abandonSymmetric(c)
	close(c.released)
	return nil
}

func (c *comm) supervise() {
	var poll <-chan time.Time
	for {
		busy := c.busy
		if poll != nil {
			busy = nil // so that operations in quick succession do not each wake this thread
		}
		select {
		case <-busy:
			poll = time.After(pollEvery)
		case <-poll:
			c.check()
			if poll = nil; len(c.operations()) > 0 {
				poll = time.After(pollEvery)
			}
		case <-c.failed:
			c.tearDown()
			return
		case <-c.released:
			c.leave()
			return
		case <-c.dev.life.Done():
			c.leave()
			return
		}
	}
}

// leave ends a communicator in good order if it can. An operation has ended here
// when its data is in the library's buffers, so an abort could lose what other ranks still need.
func (c *comm) leave() {
	if len(c.operations()) == 0 && c.flush() {
		if _, err := c.locked(func() int {
			c.abort(errClosed)
			return c.calls.Destroy.Fast(c.native)
		}); err == nil {
			return
		}
	}
	c.abort(errClosed)
	c.tearDown()
}

func (c *comm) flush() bool {
	if !c.calls.Finalize.Found() {
		return true
	}
	number, err := c.locked(func() int { return c.calls.Finalize.Fast(c.native) })
	limit, closing := time.After(flushTime), c.dev.life.Done()
	for err == nil && number == c.calls.Pending {
		select {
		case <-limit:
			return false
		case <-closing:
			limit, closing = time.After(closingFlushTime), nil
		case <-time.After(time.Millisecond):
			number, err = c.locked(func() int { return c.lib.State(c.native, &c.state) })
		}
	}
	return err == nil && number == 0
}

// tearDown makes the operations of a communicator that has failed leave the device.
func (c *comm) tearDown() {
	select {
	case c.turn <- struct{}{}:
		<-c.turn // whoever has it next sees the failure
	case <-time.After(callGrace):
	}
	// The abort waits for the device, on which a wait for a signal may stand in its way.
	over := make(chan struct{})
	waits := slices.ContainsFunc(c.operations(), func(op operation) bool { return op.signal != 0 })
	c.dev.spawn(func() {
		defer close(over)
		if err := c.calls.Check(c.calls.Abort, c.calls.Abort.Fast(c.native)); err != nil {
			c.dev.log.Debug("a communicator did not abort cleanly", "error", err)
		}
		if waits {
			_ = c.dev.drain() // its streams will meet any failure
		}
	})
	for c.dev.passSignals(c.operations()) {
		select {
		case <-over:
			return
		case <-time.After(time.Millisecond):
		}
	}
}
