// Package simt runs Go kernels on the CPU, for the simulator.
//
// It runs a group at a time on each core, and each operation over all of the group's threads, called
// lanes, before the next. So the cost of interpreting is shared among them and a barrier has nothing
// to wait for. Threads that take different branches run one branch after the other, under a mask.
//
// Most integers in a kernel are the same in every thread (uniform), or go up by a step from one to the
// next (affine). They are stored in that form, so that index arithmetic and bounds checks take
// constant time, and neighbouring elements move as one block.
package simt

import (
	"sync"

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
	// lines are those that access memory, and lineNumbers gives their indexes in it.
	lines       []status.Site
	lineNumbers map[status.Site]int32

	mu   sync.Mutex
	idle []*machine
}

type buffer struct {
	// arg is its index in a launch's arguments.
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
