package engine

import (
	"context"
	"slices"
	"time"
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

// supervise is the thread that polls a communicator, and sees to its end.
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
	flushed := len(c.operations()) == 0 && c.flush() == nil
	if flushed {
		// Destroy frees memory, so it should not come behind a wait. But it may itself
		// wait for other ranks, so it cannot keep operations back as a free does.
		_ = c.dev.context.Drain()
		c.dev.traffic.whenIdle(func() {})
	}
	if c.abort(errClosed) && flushed && len(c.operations()) == 0 {
		c.free(c.calls.Destroy)
	} else {
		c.tearDown()
	}
}

func (c *comm) flush() error {
	if !c.calls.Finalize.Found() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTime)
	defer cancel()
	defer context.AfterFunc(c.dev.life, func() { time.AfterFunc(closingFlushTime, cancel) })()
	return c.run(ctx, c.calls.Finalize.Name(), func() int { return c.calls.Finalize.Fast(c.native) })
}

// tearDown makes the operations of a communicator that has failed leave the device.
func (c *comm) tearDown() {
	over := make(chan struct{})
	waits := slices.ContainsFunc(c.operations(), operation.waitsForSignal)
	c.dev.spawn(func() {
		defer close(over)
		select {
		case c.turn <- struct{}{}:
			<-c.turn // whoever has it next sees the failure
		case <-time.After(callGrace):
		}
		c.free(c.calls.Abort)
		if waits {
			processHeap.call(func() {}) // every wait that has not seen the failure is then on the device
			_ = c.dev.context.Drain()   // its streams will meet any failure
		}
	})
	// The abort waits for the device, on which a wait for a signal may stand in its way.
	for c.dev.passSignals(c.operations()) {
		select {
		case <-over:
			return
		case <-time.After(time.Millisecond):
		}
	}
}
