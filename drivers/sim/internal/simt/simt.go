// Package simt runs Go kernels on the CPU, for the simulator.
//
// It runs a group at a time on each core, and each operation over all of the
// group's threads before the next, so the cost of interpreting is shared among
// them and a barrier has nothing to wait for. Threads that take different
// branches run one branch after the other, under a mask.
//
// Most integers in a kernel are the same in every thread, or go up by a step from
// one to the next. They are held in that form, so that index arithmetic and bounds
// checks take constant time, and neighbouring elements move as one block.
package simt

import (
	"context"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/drivers/sim/internal/strict"
	"github.com/accelkit/accelkit/internal/compiler/ir"
)

// Program is a kernel, ready to run. Several launches may run it at once.
type Program struct {
	kernel *ir.Kernel
	op     string
	// buffers are the slice parameters. They are the first regions, and shared arrays the rest.
	buffers      []buffer
	sharedRegion map[*ir.Shared]int
	// lines are those that access memory, and lineNumbers gives their places in it.
	lines       []status.Site
	lineNumbers map[status.Site]int32

	mu   sync.Mutex
	idle []*machine
}

type buffer struct {
	// arg is its place in a launch's arguments.
	arg int
	// written is set if the kernel may change it.
	written bool
}

// New prepares a kernel.
func New(k *ir.Kernel) *Program {
	p := &Program{kernel: k, op: "launch " + k.Name, sharedRegion: map[*ir.Shared]int{}, lineNumbers: map[status.Site]int32{}}
	written := (&effects{written: map[*ir.Func][]bool{}, visit: p.numberLines}).of(k.Func)
	arg := 0
	for i, param := range k.Params {
		if param.Kind == driver.SliceParam {
			p.buffers = append(p.buffers, buffer{arg, written[i]})
		}
		arg += countArgs(param)
	}
	for i, s := range k.Shared {
		p.sharedRegion[s] = len(p.buffers) + i
	}
	return p
}

func countArgs(p driver.Param) int {
	if p.Kind != driver.StructParam {
		return 1
	}
	n := 0
	for _, field := range p.Fields {
		n += countArgs(field)
	}
	return n
}

func (p *Program) numberLines(s ir.Stmt) {
	for _, e := range ir.Operands(s) {
		ir.WalkExpr(e, func(e ir.Expr) bool {
			if index, ok := e.(*ir.Index); ok {
				line := lineOf(index.Pos)
				if _, known := p.lineNumbers[line]; !known {
					p.lineNumbers[line], p.lines = int32(len(p.lines)), append(p.lines, line)
				}
			}
			return true
		})
	}
}

// Op names a launch of the program in messages.
func (p *Program) Op() string { return p.op }

// Uses appends the memory that a launch with these arguments may access.
func (p *Program) Uses(uses []strict.Use, args []driver.Arg) []strict.Use {
	for _, b := range p.buffers {
		uses = append(uses, strict.Use{Span: args[b.arg].Buffer, Writes: b.written})
	}
	return uses
}

// readOnly reports whether a launch can change no part of its nth buffer.
func (p *Program) readOnly(args []driver.Arg, n int) bool {
	mine := args[p.buffers[n].arg].Buffer
	for _, b := range p.buffers {
		if other := args[b.arg].Buffer; b.written && other.Memory == mine.Memory &&
			other.Offset < mine.Offset+mine.Size && mine.Offset < other.Offset+other.Size {
			return false
		}
	}
	return true
}

// Launch is a run of a program.
type Launch struct {
	// The grid and the arguments are valid, as package driver requires.
	*driver.Launch
	// Memory returns the bytes of a span.
	Memory func(driver.Span) ([]byte, error)
	// Strict, if not nil, has the launch checked for races and reads of unwritten memory.
	Strict *strict.Command
	// Cores is the most to use, or 0 for all.
	Cores int
}

// launch is what the machines of one Launch share.
type launch struct {
	Launch
	memory       [][]byte // of each buffer
	groups       [3]int64
	count, chunk int64
	// stopAt is the first group that should be abandoned.
	stopAt atomic.Int64
	// The padding keeps next, which changes, out of the cache line that every loop polls.
	_    [64]byte
	next atomic.Int64

	mu          sync.Mutex
	err         error
	failedGroup int64
}

// Run runs a launch to its end. A bug in the kernel is a KernelFault, and a race
// with another stream InvalidUsage. If ctx ends first, Run soon returns its error.
func (p *Program) Run(ctx context.Context, run Launch) error {
	l := &launch{Launch: run, groups: axes(run.Groups), memory: make([][]byte, len(p.buffers))}
	for i, b := range p.buffers {
		var err error
		if l.memory[i], err = run.Memory(run.Args[b.arg].Buffer); err != nil {
			return err
		}
	}
	if run.Strict != nil {
		run.Strict.Lines = p.lines
	}
	cores := int64(run.Cores)
	if cores == 0 {
		cores = int64(runtime.GOMAXPROCS(0))
	}
	// Chunks are small enough to share out evenly, and large enough to be seldom claimed.
	l.count = l.groups[0] * l.groups[1] * l.groups[2]
	l.chunk = min(max(l.count/(32*cores), 1), 256)
	l.stopAt.Store(math.MaxInt64)
	defer context.AfterFunc(ctx, func() { l.stopAt.Store(0) })()

	var helpers sync.WaitGroup
	for range min(cores, l.count) - 1 {
		helpers.Go(func() { p.work(l) })
	}
	p.work(l)
	helpers.Wait()
	if l.err == nil && l.stopAt.Load() == 0 {
		return ctx.Err()
	}
	return l.err
}

func (p *Program) work(l *launch) {
	if l.next.Load() >= l.count {
		return
	}
	var m *machine
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		m, p.idle = p.idle[last], p.idle[:last]
	}
	p.mu.Unlock()
	if m == nil {
		m = &machine{program: p}
	}
	m.work(l)
	p.mu.Lock()
	p.idle = append(p.idle, m)
	p.mu.Unlock()
}

// claim returns the next groups that nobody runs yet. They go out in order, so a
// group that waits for an earlier one, through an atomic, does not wait forever.
func (l *launch) claim() (first, end int64) {
	end = l.next.Add(l.chunk)
	return end - l.chunk, min(end, l.count)
}

// grace is how long earlier groups get to fail too, once a group has.
const grace = 250 * time.Millisecond

// fail keeps the error of the first group that has one, so that the same bug gives the same message.
func (l *launch) fail(group int64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil || l.err != nil && l.failedGroup < group {
		return
	}
	if l.err == nil {
		time.AfterFunc(grace, func() { l.stopAt.Store(0) })
	}
	l.err, l.failedGroup = err, group
	for at := l.stopAt.Load(); group < at && !l.stopAt.CompareAndSwap(at, group); {
		at = l.stopAt.Load()
	}
}
