package accel

import (
	"context"
	"slices"
	"sync"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// resource is a driver's object that commands use: memory, a module, a stream.
// It knows the last command on each stream that does, so that it can be
// released, or used again, once they have ended.
type resource struct {
	dev    *Device
	handle driver.Handle

	mu         sync.Mutex
	generation uint64 // goes up when it is retired; pooled memory then lives again
	graphRefs  int    // that hold it
	uses       []position
}

// position is a place in a stream: the end of the command numbered seq.
type position struct {
	stream *Stream
	seq    uint64
}

func (p position) ended() bool { return p.stream.timeline.reached.Load() >= p.seq }

func (p position) event() driver.Event { return driver.Event{Stream: p.stream.handle, Seq: p.seq} }

// ref is one life of a resource.
type ref struct {
	*resource
	life uint64
}

func newRef(d *Device, h driver.Handle) ref { return ref{resource: &resource{dev: d, handle: h}} }

func (r ref) live() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.generation == r.life
}

// useAt notes that the command at p uses the resource, and reports whether it is live.
func (r ref) useAt(p position) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.generation != r.life {
		return false
	}
	for i := range r.uses {
		if r.uses[i].stream == p.stream {
			r.uses[i].seq = p.seq
			return true
		}
	}
	r.uses = append(slices.DeleteFunc(r.uses, position.ended), p)
	return true
}

// retainForGraph keeps the resource from being retired, for a graph, and reports whether it is live.
func (r ref) retainForGraph() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.generation != r.life {
		return false
	}
	r.graphRefs++
	return true
}

func (r *resource) inGraph() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.graphRefs > 0
}

// dropGraphRef undoes hold, and hands the resource the graph's own uses.
func (r ref) dropGraphRef(uses []position) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.graphRefs--
	for _, p := range uses {
		if i := slices.IndexFunc(r.uses, func(q position) bool { return q.stream == p.stream }); i < 0 {
			r.uses = append(r.uses, p)
		} else {
			r.uses[i].seq = max(r.uses[i].seq, p.seq)
		}
	}
}

// retire ends this life, and reports whether it was this call that did. After
// it the uses no longer change, and the driver will report the end of each.
func (r ref) retire() (bool, error) {
	r.mu.Lock()
	live, held := r.generation == r.life, r.graphRefs
	if live && held == 0 {
		r.generation++
	}
	r.mu.Unlock()
	if !live {
		return false, nil
	}
	if held > 0 {
		return false, status.Errorf(status.InvalidUsage, "a graph uses it; close the graph first")
	}
	for _, p := range r.uses {
		p.stream.markThrough(p.seq)
	}
	return true, nil
}

// close retires the resource and releases it in the background. Closing again does nothing.
func (r ref) close(op opLabel) error {
	retired, err := r.retire()
	if retired {
		r.release(nil)
	}
	return r.dev.wrap(op, err)
}

// idle reports whether every use of a retired resource has ended.
func (r *resource) idle() bool {
	for _, p := range r.uses {
		if !p.ended() {
			return false
		}
	}
	return true
}

// release gives a retired resource back to the driver, in the background, once
// its uses have ended. Then, when the driver can no longer touch it, it calls after.
// The result is closed when all that is done.
func (r *resource) release(after func()) <-chan struct{} {
	d := r.dev
	done := d.releases.begin()
	go func() {
		defer d.releases.end(done)
		for _, p := range r.uses {
			_ = p.stream.timeline.wait(d.ctx, p.seq) // if the device ended, control returns at once
		}
		if r.handle != 0 {
			_, err := control(d.ctx, d, opLabel{name: "release"}, func(ctx context.Context) (any, error) {
				return nil, d.inner.Release(ctx, r.handle)
			})
			if err != nil {
				if d.Err() == nil {
					d.log.Warn("the driver kept an object", "error", err)
					return
				}
				<-d.stopped
			}
		}
		if after != nil {
			after()
		}
	}()
	return done
}

// releases are those of a device that are under way.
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

// wait reports whether the releases now under way finished before ctx ended.
func (r *releases) wait(ctx context.Context) bool {
	r.mu.Lock()
	pending := make([]<-chan struct{}, 0, len(r.pending))
	for done := range r.pending {
		pending = append(pending, done)
	}
	r.mu.Unlock()
	return waitAll(ctx, pending)
}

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
