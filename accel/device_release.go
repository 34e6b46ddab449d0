package accel

import (
	"context"
	"sync"

	"github.com/accelkit/accelkit/accel/driver"
)

// close retires the resource and releases it in the background. Closing again does nothing.
func (r ref) close(op opLabel) error {
	retired, err := r.retire()
	if retired {
		r.release(nil)
	}
	return r.dev.wrap(op, err)
}

// release has the driver release a retired resource, in the background, once its
// uses have ended. When the driver can no longer touch it, release calls after, if
// that is not nil. The returned channel is closed when all that is done.
func (r *resource) release(after func()) <-chan struct{} {
	return r.whenIdle(func() {
		if r.dev.releaseHandle(r.handle) && after != nil {
			after()
		}
	})
}

// whenIdle calls f in the background once the uses of a retired resource have
// ended, or the device has. The returned channel is closed when f has returned.
func (r *resource) whenIdle(f func()) <-chan struct{} {
	d := r.dev
	done := d.releases.begin()
	go func() {
		defer d.releases.end(done)
		r.waitIdle()
		f()
	}()
	return done
}

// waitIdle waits until the uses of a retired resource have ended, or the device has.
func (r *resource) waitIdle() {
	for _, p := range r.uses {
		_ = p.stream.timeline.wait(r.dev.ctx, p.seq) // it fails only if the device has ended
	}
}

// releaseHandle releases an object in the driver, and reports whether the driver
// is done with it. On a device that has ended, that is when the driver has stopped.
func (d *Device) releaseHandle(h driver.Handle) bool {
	if h == 0 {
		return true
	}
	_, err := control(d.ctx, d, opLabel{name: "release"}, func(ctx context.Context) (any, error) {
		return nil, d.inner.Release(ctx, h)
	})
	if err == nil {
		return true
	}
	if d.Err() == nil {
		d.log.Warn("the driver kept an object", "error", err)
		return false
	}
	<-d.stopped
	return true
}

// releases tracks a device's background releases, so that Trim, and an allocation
// that is out of memory, can wait for them.
type releases struct {
	mu      sync.Mutex
	pending map[chan struct{}]struct{}
}

func (r *releases) begin() chan struct{} {
	done := make(chan struct{})
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.pending == nil {
		r.pending = map[chan struct{}]struct{}{}
	}
	r.pending[done] = struct{}{}
	return done
}

func (r *releases) end(done chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.pending, done)
	close(done)
}

// wait waits for the releases that are under way, and reports whether they finished before ctx ended.
func (r *releases) wait(ctx context.Context) bool {
	r.mu.Lock()
	pending := make([]<-chan struct{}, 0, len(r.pending))
	for done := range r.pending {
		pending = append(pending, done)
	}
	r.mu.Unlock()
	return waitAll(ctx, pending)
}

// waitAll reports whether all the channels were closed before ctx ended.
func waitAll(ctx context.Context, all []<-chan struct{}) bool {
	for _, done := range all {
		select {
		case <-done:
		case <-ctx.Done():
			return false
		}
	}
	return true
}
