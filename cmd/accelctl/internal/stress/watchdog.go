package stress

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
)

// pendingOp is an operation that a device is being waited for.
type pendingOp struct {
	what string
	// stream is nil during set-up, which gets its full timeout even after the time is up.
	stream *accel.Stream
	waited time.Duration
}

// do runs work under the watchdog, and reports whether the device may go on. An error from work becomes its verdict.
func (d *device) do(what string, s *accel.Stream, work func() error) bool {
	t := &pendingOp{what: what, stream: s}
	d.mu.Lock()
	d.pending[t] = struct{}{}
	d.mu.Unlock()
	err := work()
	d.mu.Lock()
	delete(d.pending, t)
	d.mu.Unlock()
	if err != nil {
		d.fail(findingOf(what, err))
	}
	return err == nil && d.ctx.Err() == nil
}

// supervise starts the device's work and acts as its watchdog, until ctx ends or the device has a
// verdict. It then closes the device, without waiting for an operation that is stuck.
func (d *device) supervise(ctx context.Context) {
	go d.work()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for d.ctx.Err() == nil {
		select {
		case <-ticker.C:
			if t := d.longestWait(tick); t.stream == nil && t.waited >= d.run.Timeout || t.stream != nil && t.waited >= d.run.waitLimit(d.run.Timeout) {
				d.fail(t.hang())
			}
		case <-ctx.Done():
			d.interrupt()
		case <-d.ctx.Done():
		}
	}
	_ = d.opened.Load().Close() // the device has its verdict
}

// longestWait adds more to the time that each pending operation has waited, and returns the one that has waited longest.
func (d *device) longestWait(more time.Duration) (longest pendingOp) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for t := range d.pending {
		if !d.stalled.Load() {
			t.waited += more
		}
		if t.waited > longest.waited {
			longest = *t
		}
	}
	return longest
}

// interrupt ends the device's run. An operation that has waited for the grace period counts as hung.
func (d *device) interrupt() {
	t := d.longestWait(0)
	if t.stream != nil && t.waited >= grace {
		d.fail(t.hang())
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.state.Verdict == "" && t.waited >= time.Second {
		d.state.Detail = fmt.Sprintf("%s had not ended after %v", t.what, t.waited)
	}
	d.cancel()
}

// hang returns the finding for an operation that has timed out.
func (t *pendingOp) hang() Finding {
	f := Finding{Verdict: Hang, Detail: fmt.Sprintf("%s: no answer in %v", t.what, t.waited)}
	if t.stream == nil {
		return f
	}
	// A wait that times out says which command the stream is in.
	expired, cancel := context.WithTimeout(context.Background(), 0)
	defer cancel()
	if err := t.stream.Sync(expired); status.Of(err) == status.Timeout {
		f.Status = status.From(err)
		if _, where, ok := strings.Cut(f.Status.Text, "; "); ok {
			f.Detail += "; " + where
		}
	}
	return f
}
