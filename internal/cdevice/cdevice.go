// Package cdevice runs the C that package cgen writes on this machine's CPU, for
// tests. It needs gcc and g++. It shows that the C means what it should, not
// that a vendor's compiler or device agrees.
package cdevice

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/driver/cgen"
	"github.com/accelkit/accelkit/accel/kernel"
)

// Shim is a C++ header that gives CUDA C, HIP and BANG C a meaning on a CPU.
//
//go:embed shim.h
var Shim string

//go:embed main.h
var mainText string

// Target is a dialect, and the width of the warps that it runs in, if it has any.
type Target struct {
	Dialect cgen.Dialect
	Warp    int
}

// Targets lists every dialect, with each width that its devices have.
func Targets() []Target {
	return []Target{{cgen.CUDA, 32}, {cgen.HIP, 32}, {cgen.HIP, 64}, {cgen.BANG, 0}, {cgen.Host, 0}}
}

func (t Target) String() string {
	if t.Warp == 0 {
		return string(t.Dialect)
	}
	return fmt.Sprint(t.Dialect, t.Warp)
}

// Executable is a module built for a Target. Undefined behaviour makes a launch fail.
type Executable struct {
	target  Target
	program *cgen.Program
	path    string
}

// Build translates and compiles a module into dir, with further flags for gcc.
func Build(dir string, target Target, sources []driver.Source, flags ...string) (*Executable, error) {
	program, err := cgen.Generate(target.Dialect, sources)
	if err != nil {
		return nil, err
	}
	var symbols []string
	for _, k := range program.Kernels {
		symbols = append(symbols, k.Symbol)
	}
	var text string
	var command []string
	if target.Dialect == cgen.Host {
		text = program.Text + "void (*entries[])(const void *, u32, u32) = {" + strings.Join(symbols, ", ") + "};\n"
		command = append([]string{"gcc", "-xc"}, program.Flags...)
	} else {
		text = Shim + program.Text + "SHIM_ENTRY(" + strings.Join(symbols, ") SHIM_ENTRY(") + ")\n" +
			"void (*entries[])(void *) = {" + strings.Join(symbols, "_thread, ") + "_thread};\n"
		command = []string{"g++", "-xc++", "-std=c++17", "-ffp-contract=off", fmt.Sprint("-DSHIM_WARP=", max(target.Warp, 1))}
	}
	e := &Executable{target, program, filepath.Join(dir, target.String())}
	command = append(command, "-pedantic-errors", "-fsanitize=undefined,float-cast-overflow", "-fno-sanitize-recover=all")
	cmd := exec.Command(command[0], slices.Concat(command[1:], flags, []string{"-o", e.path, "-", "-lm"})...)
	cmd.Stdin = strings.NewReader(text + mainText)
	if log, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", command[0], err, log)
	}
	return e, nil
}

// tag stands for a driver's, to see it come back in a fault's record.
const tag = 0x7a6_0000_0001

// Launch runs a kernel. Each argument is a driver.Scalar, or a slice of any
// Element, which it updates. A fault is returned as a driver would return it.
func (e *Executable) Launch(name string, groups, size kernel.Dim, args ...any) error {
	k, err := e.program.Kernel(name)
	if err != nil {
		return err
	}
	record := make([]byte, cgen.RecordSize)
	launch, buffers := driver.Launch{Groups: groups, GroupSize: size}, []any{record}
	for _, arg := range args {
		var a driver.Arg
		if scalar, ok := arg.(driver.Scalar); ok {
			a.Value = scalar
		} else if a.Buffer.Size = int64(binary.Size(arg)); a.Buffer.Size > 0 {
			a.Buffer.Memory = driver.Handle(len(buffers))
			buffers = append(buffers, arg)
		}
		launch.Args = append(launch.Args, a)
	}

	output, err := e.run(k, &launch, buffers)
	if err != nil {
		return err
	}
	var result uint64
	for _, into := range append([]any{&result}, buffers...) {
		if err := binary.Read(output, binary.LittleEndian, into); err != nil {
			return err
		}
	}
	got, faulted := cgen.Faulted(record)
	switch fault := e.program.Fault(record); {
	case faulted && (got != tag || fault == nil):
		return errors.New("the fault's record is damaged")
	case faulted:
		return fault
	case result != 0:
		return fmt.Errorf("shim_launch returned %d", result)
	}
	return nil
}

// run speaks to main.h.
func (e *Executable) run(k *cgen.Kernel, l *driver.Launch, buffers []any) (*bytes.Reader, error) {
	// Only the program knows its addresses. Each buffer gets a stand-in, and the word that holds it is looked up.
	const standIn = 0xadd7e55 << 32
	words := k.AppendArgs(nil, l, standIn, tag, func(s driver.Span) uint64 { return standIn + uint64(s.Memory) })
	groups, size := l.Groups, l.GroupSize
	if e.target.Warp == 0 {
		groups, size = kernel.Dim{X: cgen.Tasks(l, 3), Y: 1, Z: 1}, kernel.Dim{X: 1, Y: 1, Z: 1}
	}
	var input []byte
	for _, n := range []int{slices.Index(e.program.Kernels, k), groups.X, groups.Y, groups.Z, size.X, size.Y, size.Z, len(words), len(buffers)} {
		input = binary.LittleEndian.AppendUint64(input, uint64(n))
	}
	parts := []any{words}
	for i, b := range buffers {
		parts = append(parts, int64(slices.Index(words, standIn+uint64(i))), int64(binary.Size(b)), b)
	}
	for _, part := range parts {
		var err error
		if input, err = binary.Append(input, binary.LittleEndian, part); err != nil {
			return nil, err
		}
	}

	var log strings.Builder
	cmd := exec.Command(e.path)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &log
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s in %s: %w\n%s", k.Name, e.target, err, &log)
	}
	return bytes.NewReader(output), nil
}
