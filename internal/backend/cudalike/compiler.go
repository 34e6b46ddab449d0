package cudalike

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/backend/engine"
	"github.com/accelkit/accelkit/internal/native"
)

// CompilerCalls are the functions that NVRTC and its likes have in one shape.
type CompilerCalls struct {
	engine.Library
	// Unnamed says that Create's name is reserved, and must be null.
	Unnamed bool

	Create  native.Func // (*program, source, name, 0, null, null)
	Destroy native.Func // (*program)
	Build   native.Func // (program, count, options)
	Log     Output
}

// Output is a pair of functions that fetch something from a compiled program.
type Output struct {
	Size native.Func // (program, *size), of 32 bits or 64
	Get  native.Func // (program, buffer)
}

// Symbols asks for the pair, which every vendor names alike.
func (o *Output) Symbols(get string) []native.Symbol {
	return []native.Symbol{native.Required(&o.Size, get+"Size"), native.Required(&o.Get, get)}
}

// Identity implements engine.Compiler. The version leaves out the patch level, so the file's size stands in for it.
func (c *CompilerCalls) Identity() string {
	var size int64
	if info, err := os.Stat(c.File.Path); err == nil {
		size = info.Size()
	}
	return fmt.Sprintf("%s %s of %d bytes", c.File.Title, c.Version, size)
}

// Run compiles a source with the given options before its own flags, and returns one of its outputs.
func (c *CompilerCalls) Run(source driver.Source, output Output, options ...string) ([]byte, error) {
	options = append(options, source.Flags...)
	for _, option := range options {
		if strings.Contains(option, "\x00") {
			return nil, status.Errorf(status.InvalidArgument, "the flag %q has a NUL in it", option)
		}
	}
	defer native.KeepSignalHandlers()()
	var name *byte
	if !c.Unnamed {
		name = native.CString(source.Name)
	}
	var program uintptr
	text := native.CString(string(source.Data))
	if err := c.Try(c.Create, uintptr(unsafe.Pointer(&program)), uintptr(unsafe.Pointer(text)), uintptr(unsafe.Pointer(name)), 0, 0, 0); err != nil {
		return nil, err
	}
	defer func() {
		c.Destroy.Call(uintptr(unsafe.Pointer(&program)))
		runtime.KeepAlive(text) // not every compiler promises to copy it
	}()

	if number := c.Build.Call(program, uintptr(len(options)), uintptr(unsafe.Pointer(native.CStrings(options)))); number != 0 {
		log, _ := c.fetch(program, c.Log) // without it the status is still worth giving
		return nil, c.Statuses.Errorf(number, "%s", strings.TrimSpace(native.Text(log)))
	}
	image, err := c.fetch(program, output)
	if err == nil && len(image) == 0 {
		err = status.Errorf(status.CompileFailed, "%s: with the flags %q the compiler gives nothing that can be loaded", source.Name, source.Flags)
	}
	return image, err
}

func (c *CompilerCalls) fetch(program uintptr, output Output) ([]byte, error) {
	var size uint64
	if err := c.Try(output.Size, program, uintptr(unsafe.Pointer(&size))); err != nil || size == 0 {
		return nil, err
	}
	buffer := make([]byte, size+1) // some leave the closing NUL out of a text's size
	err := c.Try(output.Get, program, uintptr(unsafe.Pointer(&buffer[0])))
	return buffer[:size], err
}
