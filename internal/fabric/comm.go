package fabric

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/ranks"
	"github.com/accelkit/accelkit/internal/schedule"
	"github.com/accelkit/accelkit/internal/shm"
	"github.com/accelkit/accelkit/internal/spin"
)

// Comm is one rank of a communicator. Once any rank has failed it, every
// operation on every rank returns that failure.
type Comm struct {
	node       *Node
	rank, size int
	algorithm  schedule.Algorithm
	peers      []*peer  // nil for this rank
	memory     [][]byte // of each rank's device

	// mapped is held for reading by whoever uses the board or a peer.
	mapped sync.RWMutex
	closed atomic.Bool
	board
	self *seat
	desk *desk

	failOnce sync.Once
	aborted  atomic.Bool
	// current is what Waiting reports: nil, or the operation in progress.
	current atomic.Pointer[activity]

	// turn admits one collective or exchange at a time, and guards what follows.
	turn       sync.Mutex
	crowd      spin.Crowd
	activity   activity
	collective collectiveState
	exchange   exchangeState

	symmetric symmetricState
	mail      mailState
}

// activity is an operation in progress.
type activity struct {
	number   atomic.Uint64
	exchange atomic.Bool
}

// Locator returns where a span begins in the device's memory. It is not asked about empty spans.
type Locator func(driver.Span) int64

func (l Locator) of(s driver.Span) int64 {
	if s.Size == 0 {
		return 0
	}
	return l(s)
}

func newComm(n *Node, mapping []byte, rank, size int, algorithm schedule.Algorithm) *Comm {
	c := &Comm{node: n, rank: rank, size: size, algorithm: algorithm, board: newBoard(mapping, size),
		peers: make([]*peer, size), memory: make([][]byte, size)}
	c.self, c.desk, c.memory[rank] = &c.seats[rank], &c.desks[rank], n.memory
	c.exchange.asked = make([]tally, size)
	return c
}

// Rank returns this rank's number.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of ranks.
func (c *Comm) Size() int { return c.size }

// enter keeps the communicator open until leave.
func (c *Comm) enter() error {
	c.mapped.RLock()
	if c.closed.Load() {
		c.mapped.RUnlock()
		return status.Errorf(status.InvalidUsage, "the communicator is closed")
	}
	return nil
}

func (c *Comm) leave() { c.mapped.RUnlock() }

// Run does this rank's part in a RunCollective or SymmetricBarrier command. If
// ctx ends first, the communicator fails.
//
// next may hold the commands that follow on the same stream. Run can begin some
// of them early, and the caller must then run them, unless this one fails.
func (c *Comm) Run(ctx context.Context, command *driver.Command, next []driver.Command, locate Locator) error {
	if err := c.enter(); err != nil {
		return err
	}
	defer c.leave()
	c.turn.Lock()
	defer c.turn.Unlock()
	if c.failed() {
		return c.failure()
	}

	exchange := command.Kind == driver.RunCollective && command.Collective.Kind == driver.Exchange
	c.activity.number.Store(command.Collective.Number)
	c.activity.exchange.Store(exchange)
	c.current.Store(&c.activity)
	defer c.current.Store(nil)

	var done bool
	if exchange {
		done = c.runExchange(ctx, command, locate)
	} else {
		done = c.runCollective(ctx, command, next, locate)
	}
	if done {
		return nil
	}
	c.awaitWriters()
	return c.failure()
}

// Waiting says which ranks the operation in progress is waiting for.
func (c *Comm) Waiting() driver.Waiting {
	if c.enter() != nil {
		return driver.Waiting{}
	}
	defer c.leave()
	now := c.current.Load()
	if now == nil {
		return driver.Waiting{}
	}
	missing := func(r int) bool { return c.seats[r].arrived.Load() <= c.self.finished.Load() }
	if now.exchange.Load() {
		missing = func(r int) bool { return c.unanswered(c.rank, r) != "" }
	}
	return driver.Waiting{Number: now.number.Load(), Missing: ranks.Where(c.size, missing)}
}

// Abort fails the communicator: with Canceled here, and with Remote on the other ranks.
func (c *Comm) Abort() {
	if c.enter() != nil {
		return
	}
	defer c.leave()
	if !c.failed() {
		c.aborted.Store(true)
	}
	c.fail(status.Remote, "rank %d aborted the communicator", c.rank)
}

// Fail fails the communicator because this rank cannot do its part. The others get Remote, with the cause.
func (c *Comm) Fail(cause string) {
	if c.enter() != nil {
		return
	}
	defer c.leave()
	c.fail(status.Remote, "rank %d cannot take part: %s", c.rank, cause)
}

// Close leaves the communicator. Ranks that still need this one get Remote.
func (c *Comm) Close() {
	c.mapped.RLock()
	first := !c.closed.Swap(true)
	if first {
		c.self.ringAll()
		c.desk.mailbox.ring()
	}
	c.mapped.RUnlock()

	c.mapped.Lock()
	defer c.mapped.Unlock()
	if !first {
		return
	}
	c.self.left.Store(true)
	if len(c.symmetric.inUse) > 0 {
		c.awaitWriters()
	}
	shm.Unmap(c.mapping)
	for _, p := range c.peers {
		if p != nil {
			p.release()
		}
	}
	c.node.forget(c)
}

// fail makes this the communicator's failure on every rank, unless it has one.
func (c *Comm) fail(code status.Code, format string, args ...any) {
	c.failOnce.Do(func() {
		c.desk.failure.code = code
		c.desk.failure.set(fmt.Sprintf(format, args...))
		c.header.failedBy.CompareAndSwap(0, uint32(c.rank)+1)
		for r := range c.seats {
			c.seats[r].ringAll()
		}
	})
}

func (c *Comm) failed() bool { return c.header.failedBy.Load() != 0 }

// stopped is failed for work in progress, which closing this rank also ends.
func (c *Comm) stopped() bool {
	if c.closed.Load() {
		c.fail(status.Remote, "rank %d closed its device in the middle of an operation", c.rank)
	}
	return c.failed()
}

// failure returns the error of a communicator that has failed.
func (c *Comm) failure() error {
	if c.aborted.Load() {
		return status.Errorf(status.Canceled, "the communicator was aborted")
	}
	f := &c.desks[c.header.failedBy.Load()-1].failure
	return status.Errorf(f.code, "%s", f)
}

// gone says how a rank went, or "" if it is still there.
func (c *Comm) gone(rank int) string {
	switch left := c.seats[rank].left.Load(); {
	case left && !c.joined(rank):
		return "did not finish joining"
	case left:
		return "has closed the communicator or its device"
	case rank != c.rank && c.peers[rank].dead():
		return "has died"
	}
	return ""
}

// failIfGone fails the communicator if a rank has gone and is still needed.
// It asks in that order, since a rank may do its part and go between the two.
func (c *Comm) failIfGone(needed func(rank int) bool) {
	for r := range c.size {
		if !needed(r) {
			continue
		}
		if how := c.gone(r); how != "" && needed(r) {
			c.fail(status.Remote, "rank %d %s", r, how)
			return
		}
	}
}

// beginWrite announces a write to another rank's memory, which endWrite ends.
// It refuses once the communicator has failed: that rank may have reused the memory.
func (c *Comm) beginWrite() bool {
	c.self.writing.Add(1)
	if c.stopped() {
		c.endWrite()
		return false
	}
	return true
}

func (c *Comm) endWrite() { c.self.writing.Add(-1) }

// awaitWriters lets the writes end that began before the communicator failed, or this rank left.
// Each is short, so only a rank frozen in the middle of one is given up on.
func (c *Comm) awaitWriters() {
	deadline := time.Now().Add(time.Second)
	for r := range c.seats {
		for r != c.rank && c.seats[r].writing.Load() != 0 && c.gone(r) == "" && time.Now().Before(deadline) {
			time.Sleep(100 * time.Microsecond)
		}
	}
}
