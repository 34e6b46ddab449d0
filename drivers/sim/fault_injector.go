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

// slowdown is how many times as long a Slow launch takes.
const slowdown = 10

// faultInjector counts one device's launches and allocations, and injects its scripted faults into
// them.
type faultInjector struct {
	armed atomic.Bool // there is a script; launches are counted from then on
	lost  atomic.Bool

	mu                    sync.Mutex
	script                []scriptedFault
	allocations, launches int64
}

// injectedFault is the combined effect of the scripted faults on one queued launch.
type injectedFault struct {
	seq           uint64
	slow, corrupt bool
	failure       Fault // if not "", happens instead of the launch
}

func newFaultInjector(all []scriptedFault, device int) *faultInjector {
	f := &faultInjector{script: slices.DeleteFunc(slices.Clone(all), func(f scriptedFault) bool { return f.device != device })}
	f.armed.Store(len(f.script) > 0)
	return f
}

// arm scripts a fault for the next launch or allocation.
func (f *faultInjector) arm(kind Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := f.launches + 1
	if kind == OOM {
		next = f.allocations + 1
	}
	f.script = append(f.script, scriptedFault{kind: kind, n: next})
	f.armed.Store(true)
}

// lostError returns DeviceLost if a fault has lost the device, and otherwise nil.
func (f *faultInjector) lostError() error {
	if f.lost.Load() {
		return statuses.Errorf(deviceLost, "the device dropped off (a scripted fault)")
	}
	return nil
}

// onAlloc counts an allocation, and fails it if the script says so.
func (f *faultInjector) onAlloc() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.allocations++
	if slices.ContainsFunc(f.script, func(s scriptedFault) bool { return s.kind == OOM && s.n <= f.allocations }) {
		return statuses.Errorf(outOfMemory, "a scripted fault")
	}
	return f.lostError()
}

// onSubmit assigns faults to the launches among some commands. It counts launches as they are queued
// and not as they run, so that the Nth is the same one however the streams interleave.
func (f *faultInjector) onSubmit(s *stream, commands []driver.Command) {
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
		var injected injectedFault
		for _, fault := range f.script {
			switch {
			case fault.n > f.launches || fault.kind == OOM:
			case fault.kind == Slow:
				injected.slow = true
			case fault.kind == Corrupt:
				injected.corrupt = true
			case fault.n == f.launches:
				injected.failure = fault.kind
			}
		}
		if injected != (injectedFault{}) {
			injected.seq = s.submitted + uint64(i) + 1
			s.injected.Push(injected)
		}
	}
}

// take removes and returns the fault assigned to a stream's launch numbered seq, or the zero value.
func (f *faultInjector) take(s *stream, seq uint64) (injected injectedFault) {
	if !f.armed.Load() {
		return injected
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.injected.Len() > 0 && s.injected.At(0).seq == seq {
		injected = s.injected.Pop()
	}
	return injected
}

func (s *stream) launchWithFaults(ctx context.Context, seq uint64, l *driver.Launch, tracked *strict.Command) error {
	injected := s.device.faults.take(s, seq)
	if injected == (injectedFault{}) {
		return s.launch(ctx, l, tracked)
	}
	if injected.failure != "" {
		return s.device.faults.trigger(ctx, injected.failure)
	}
	var outputs []output
	if injected.corrupt {
		outputs = s.outputsOf(l)
	}
	began := time.Now()
	if err := s.launch(ctx, l, tracked); err != nil {
		return err
	}
	if injected.slow {
		select {
		case <-time.After((slowdown - 1) * time.Since(began)):
		case <-ctx.Done():
		}
	}
	corrupt(outputs)
	return nil
}

// trigger carries out a fault that replaces its launch.
func (f *faultInjector) trigger(ctx context.Context, kind Fault) error {
	switch {
	case kind == IllegalAddress:
		return statuses.Errorf(illegalAddress, "a scripted fault")
	case kind == Hang:
		<-ctx.Done()
		return ctx.Err()
	case kind == Crash && plugin.RequestedDriver() != "":
		fmt.Fprintln(os.Stderr, "the simulator crashes here (a scripted fault)")
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		<-ctx.Done()
	}
	f.lost.Store(true)
	return f.lostError()
}

// output is the start of a buffer that a kernel may write, and a copy of it from before the launch.
type output struct{ current, before []byte }

func (s *stream) outputsOf(l *driver.Launch) (outputs []output) {
	program, err := s.device.findProgram(l.Kernel)
	if err != nil {
		return nil // and the launch will say so
	}
	for _, use := range program.Uses(nil, l.Args) {
		if data, _ := s.bytesOf(use.Span); use.Writes && len(data) > 0 {
			data = data[:min(len(data), chunkBytes)]
			outputs = append(outputs, output{data, bytes.Clone(data)})
		}
	}
	return outputs
}

// corrupt flips a bit in the last byte that the kernel changed, which tends to be
// a number's most significant, or else in the first byte of its first output.
func corrupt(outputs []output) {
	const bit = 1 << 4
	for _, o := range outputs {
		for i := len(o.current) - 1; i >= 0; i-- {
			if o.current[i] != o.before[i] {
				o.current[i] ^= bit
				return
			}
		}
	}
	if len(outputs) > 0 {
		outputs[0].current[0] ^= bit
	}
}
