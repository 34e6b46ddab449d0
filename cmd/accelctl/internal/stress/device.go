package stress

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
)

// device is one device under test, and the watch over its work.
type device struct {
	run   *run
	index int // among all members
	info  accel.Info

	// ctx ends when the device has a verdict, or the run ends.
	ctx    context.Context
	cancel context.CancelFunc
	opened atomic.Pointer[accel.Device]
	// proven is set, after tileWords, once the device has done each kind of step right.
	proven    atomic.Bool
	tileWords int
	// stalled is set while a collective is stuck, which on a vendor's device can hold up other work too.
	stalled atomic.Bool

	mu       sync.Mutex
	state    Result
	finished bool
	tasks    map[*task]struct{}
}

// task is something that a device is being waited for.
type task struct {
	what string
	// stream is nil during set-up, which is given its full time however late it is.
	stream *accel.Stream
	waited time.Duration
}

func newDevice(r *run, index int, info accel.Info) *device {
	host, _ := os.Hostname() // the rank names the device without it
	d := &device{run: r, index: index, info: info, tasks: map[*task]struct{}{}, state: Result{
		ID: info.ID, UUID: info.UUID, PCI: info.PCI, Name: info.Name, Simulated: info.Simulated, Host: host, Probes: []Probe{},
	}}
	d.ctx, d.cancel = context.WithCancel(context.Background())
	return d
}

func (d *device) update(change func(*Result)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change(&d.state)
}

func (d *device) result() Result {
	d.mu.Lock()
	defer d.mu.Unlock()
	r := d.state
	r.Probes = slices.Clone(r.Probes)
	return r
}

// convict gives the device its verdict, unless it has one or the run has ended, and takes it out of the run.
func (d *device) convict(f Finding) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() == nil {
		d.state.Finding, d.finished = f, true
		d.cancel()
	}
}

// convictIfFailed notices a failure that no step has met.
func (d *device) convictIfFailed() {
	if dev := d.opened.Load(); dev != nil && dev.Err() != nil {
		d.convict(findingOf("under load", dev.Err()))
	}
}

// do runs work under watch, and reports whether it went well. If not, the device has its verdict.
func (d *device) do(what string, s *accel.Stream, work func() error) bool {
	t := &task{what: what, stream: s}
	d.mu.Lock()
	d.tasks[t] = struct{}{}
	d.mu.Unlock()
	err := work()
	d.mu.Lock()
	delete(d.tasks, t)
	d.mu.Unlock()
	if err != nil {
		d.convict(findingOf(what, err))
	}
	return err == nil && d.ctx.Err() == nil
}

// supervise runs the device's work and watches it, until ctx ends or the device
// has a verdict. It then closes the device, and does not wait for a call that is stuck.
func (d *device) supervise(ctx context.Context) {
	go d.work()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for d.ctx.Err() == nil {
		select {
		case <-ticker.C:
			if t := d.longestWait(tick); t.stream == nil && t.waited >= d.run.Timeout || t.stream != nil && t.waited >= d.run.patience(d.run.Timeout) {
				d.convict(t.hang())
			}
		case <-ctx.Done():
			d.interrupt()
		case <-d.ctx.Done():
		}
	}
	_ = d.opened.Load().Close() // fails only for a hung driver in process, which has its verdict
}

// longestWait adds to the time that each task has waited.
func (d *device) longestWait(more time.Duration) (longest task) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for t := range d.tasks {
		if !d.stalled.Load() {
			t.waited += more
		}
		if t.waited > longest.waited {
			longest = *t
		}
	}
	return longest
}

func (d *device) interrupt() {
	t := d.longestWait(0)
	if t.stream != nil && t.waited >= grace {
		d.convict(t.hang())
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.state.Verdict == "" && t.waited >= time.Second {
		d.state.Detail = fmt.Sprintf("%s had not ended after %v", t.what, t.waited)
	}
	d.cancel()
}

func (t *task) hang() Finding {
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

// work is the device's own part of the run.
func (d *device) work() {
	var lanes []*lane
	defer func() {
		for _, l := range lanes {
			_ = l.pinned.Free() // all else goes with the device
		}
	}()
	if !d.do("opening", nil, d.open) || !d.do("setting up", nil, func() (err error) {
		lanes, err = d.setUp()
		return err
	}) {
		return
	}

	// One lane goes first and alone, so that a seed meets a lasting fault at the same step every time.
	first := lanes[0]
	for range first.kinds {
		if !first.step() {
			return
		}
	}
	d.proven.Store(true)

	var speed speedometer
	var busy sync.RWMutex // held by each step, and by a probe alone
	var all sync.WaitGroup
	for _, l := range lanes {
		all.Go(func() {
			for ok := true; ok; ok = ok && !d.run.late() {
				if l == first && speed.due(d.run.Duration) {
					busy.Lock()
					speed.measure(first)
					busy.Unlock()
				}
				busy.RLock()
				ok = l.step()
				busy.RUnlock()
			}
		})
	}
	all.Wait()
	speed.measure(first)
	d.mu.Lock()
	d.finished = true
	d.mu.Unlock()
	<-d.ctx.Done() // the buffers stay referenced while the device is open
	runtime.KeepAlive(lanes)
}

func (d *device) open() error {
	if d.info.Error != "" {
		return status.Errorf(status.DeviceLost, "%s", d.info.Error)
	}
	dev, err := d.run.driver.Open(d.ctx, d.info.Index)
	if err != nil {
		return err
	}
	if d.opened.Store(dev); d.ctx.Err() != nil {
		return dev.Close() // too late for supervise to see
	}
	return nil
}
