package sim

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/drivers/sim/internal/strict"
	"github.com/accelkit/accelkit/internal/plugin"
)

const slowdown = 10

// faults is one device's script, and how far it has got.
type faults struct {
	armed   atomic.Bool // there is a script; launches are counted from then on
	dropped atomic.Bool

	mu                    sync.Mutex
	script                []scriptedFault
	allocations, launches int64
}

// strike is what will happen to a queued launch.
type strike struct {
	seq           uint64
	slow, corrupt bool
	instead       Fault // of running, if not ""
}

func newFaults(all []scriptedFault, device int) *faults {
	f := &faults{script: slices.DeleteFunc(slices.Clone(all), func(f scriptedFault) bool { return f.device != device })}
	f.armed.Store(len(f.script) > 0)
	return f
}

func (f *faults) arm(kind Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := f.launches + 1
	if kind == OOM {
		next = f.allocations + 1
	}
	f.script = append(f.script, scriptedFault{kind: kind, n: next})
	f.armed.Store(true)
}

// gone returns the error of a device that has dropped off.
func (f *faults) gone() error {
	if f.dropped.Load() {
		return statuses.Errorf(deviceLost, "the device dropped off (a scripted fault)")
	}
	return nil
}

// allocating counts an allocation, and fails it if the script says so.
func (f *faults) allocating() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.allocations++
	if slices.ContainsFunc(f.script, func(s scriptedFault) bool { return s.kind == OOM && s.n <= f.allocations }) {
		return statuses.Errorf(outOfMemory, "a scripted fault")
	}
	return f.gone()
}

// queueing counts launches as they are queued and not as they run, so that the
// Nth is the same one however the streams interleave.
func (f *faults) queueing(s *stream, commands []driver.Command) {
	if !f.armed.Load() {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := range commands {
		if commands[i].Kind != driver.RunKernel {
			continue
		}
		f.launches++
		var fate strike
		for _, fault := range f.script {
			switch {
			case fault.n > f.launches || fault.kind == OOM:
			case fault.kind == Slow:
				fate.slow = true
			case fault.kind == Corrupt:
				fate.corrupt = true
			case fault.n == f.launches:
				fate.instead = fault.kind
			}
		}
		if fate != (strike{}) {
			fate.seq = s.submitted + uint64(i) + 1
			s.doomed.Push(fate)
		}
	}
}

// due returns what is to happen to the launch numbered seq.
func (f *faults) due(s *stream, seq uint64) (fate strike) {
	if !f.armed.Load() {
		return fate
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.doomed.Len() > 0 && s.doomed.At(0).seq == seq {
		fate = s.doomed.Pop()
	}
	return fate
}

func (s *stream) launchWithFaults(ctx context.Context, seq uint64, l *driver.Launch, tracked *strict.Command) error {
	fate := s.device.faults.due(s, seq)
	if fate == (strike{}) {
		return s.launch(ctx, l, tracked)
	}
	if fate.instead != "" {
		return s.device.faults.happen(ctx, fate.instead)
	}
	var outputs []output
	if fate.corrupt {
		outputs = s.outputsOf(l)
	}
	began := time.Now()
	if err := s.launch(ctx, l, tracked); err != nil {
		return err
	}
	if fate.slow {
		select {
		case <-time.After((slowdown - 1) * time.Since(began)):
		case <-ctx.Done():
		}
	}
	corrupt(outputs)
	return nil
}

func (f *faults) happen(ctx context.Context, kind Fault) error {
	switch {
	case kind == IllegalAddress:
		return statuses.Errorf(illegalAddress, "a scripted fault")
	case kind == Hang:
		<-ctx.Done()
		return ctx.Err()
	case kind == Crash && plugin.Wanted() != "":
		fmt.Fprintln(os.Stderr, "the simulator crashes here (a scripted fault)")
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		<-ctx.Done()
	}
	f.dropped.Store(true)
	return f.gone()
}

// output is the start of a buffer that a kernel may write, and what it held before.
type output struct{ now, before []byte }

func (s *stream) outputsOf(l *driver.Launch) (outputs []output) {
	program, err := s.device.findProgram(l.Kernel)
	if err != nil {
		return nil // and the launch will say so
	}
	for _, use := range program.Uses(nil, l.Args) {
		if data, _ := s.device.bytesOf(use.Span); use.Writes && len(data) > 0 {
			data = data[:min(len(data), pieceBytes)]
			outputs = append(outputs, output{data, bytes.Clone(data)})
		}
	}
	return outputs
}

// corrupt flips a bit in the last byte that the kernel changed, which tends to be
// a number's most significant, or if it changed none in the first that it might have.
func corrupt(outputs []output) {
	const bit = 1 << 4
	for _, o := range outputs {
		for i := len(o.now) - 1; i >= 0; i-- {
			if o.now[i] != o.before[i] {
				o.now[i] ^= bit
				return
			}
		}
	}
	if len(outputs) > 0 {
		outputs[0].now[0] ^= bit
	}
}
