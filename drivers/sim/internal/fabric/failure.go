package fabric

import (
	"fmt"

	"github.com/accelkit/accelkit/accel/status"
)

// The first rank to fail a communicator writes its error to the control block, where all ranks read
// it. So the functions that run an operation report only whether it succeeded.

// Abort fails the communicator: with Canceled here, and with Remote on the other ranks.
func (c *Comm) Abort() {
	if c.lockMapping() != nil {
		return
	}
	defer c.unlockMapping()
	if !c.failed() {
		c.aborted.Store(true)
	}
	c.fail(status.Remote, "rank %d aborted the communicator", c.rank)
}

// Fail fails the communicator because this rank cannot do its part. The others get Remote, with the cause.
func (c *Comm) Fail(cause string) {
	if c.lockMapping() != nil {
		return
	}
	defer c.unlockMapping()
	c.fail(status.Remote, "rank %d cannot take part: %s", c.rank, cause)
}

// Err returns the communicator's failure, if it has one.
func (c *Comm) Err() error {
	if err := c.lockMapping(); err != nil {
		return err
	}
	defer c.unlockMapping()
	if !c.failed() {
		return nil
	}
	return c.failure()
}

// fail makes this the communicator's failure on every rank, unless it has one.
func (c *Comm) fail(code status.Code, format string, args ...any) {
	c.failOnce.Do(func() {
		c.ownData.failure.code = code
		c.ownData.failure.set(fmt.Sprintf(format, args...))
		c.header.failedBy.CompareAndSwap(0, uint32(c.rank)+1)
		for r := range c.counters {
			c.counters[r].ringAll()
		}
	})
}

func (c *Comm) failed() bool { return c.header.failedBy.Load() != 0 }

// stopped reports whether work in progress must stop: the communicator has failed, or this rank is
// closing, which fails it.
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
	f := &c.rankData[c.header.failedBy.Load()-1].failure
	return status.Errorf(f.code, "%s", f)
}

// whyGone says why a rank no longer takes part, or returns "" if it still does.
func (c *Comm) whyGone(rank int) string {
	switch left := c.counters[rank].left.Load(); {
	case left && !c.joined(rank):
		return "did not finish joining"
	case left:
		return "has closed the communicator or its device"
	case rank != c.rank && c.peers[rank].dead():
		return "has died"
	}
	return ""
}

// failIfGone fails the communicator if a rank has gone and is still needed. It checks the need again
// afterwards, since a rank may do its part and go between the two checks.
func (c *Comm) failIfGone(needed func(rank int) bool) {
	for r := range c.size {
		if !needed(r) {
			continue
		}
		if how := c.whyGone(r); how != "" && needed(r) {
			c.fail(status.Remote, "rank %d %s", r, how)
			return
		}
	}
}
