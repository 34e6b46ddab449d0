package opencl

import (
	"strings"
	"unsafe"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/native"
)

// signature is a kernel's parameters, as its compiler describes them.
type signature []param

type param struct {
	// Space is the address space of a pointer, or else that of private values.
	Space int64  `json:"space"`
	Type  string `json:"type"`
	Const bool   `json:"const"`
}

func (p param) isBuffer() bool { return p.Space == spaceGlobal || p.Space == spaceConstant }
func (p param) isLocal() bool  { return p.Space == spaceLocal }
func (p param) readOnly() bool { return p.Const || p.Space == spaceConstant }

var scalarSizes = map[string]int{
	"char": 1, "uchar": 1, "short": 2, "ushort": 2, "half": 2, "int": 4, "uint": 4, "float": 4, "long": 8, "ulong": 8, "double": 8,
}

func (c *clContext) newKernel(program uintptr, name string) (uintptr, error) {
	return c.create(c.createKernel, program, uintptr(unsafe.Pointer(native.CString(name))))
}

func (c *clContext) signatureOf(program uintptr, name string) (params signature, err error) {
	kernel, err := c.newKernel(program, name)
	if err != nil {
		return nil, err
	}
	defer c.releaseKernel.Fast(kernel)
	query := c.newQuery(c.getKernelInfo, kernel)
	for i := range uintptr(query.number(kernelArgCount)) {
		arg := c.newQuery(c.getArgInfo, kernel, i)
		params = append(params, param{arg.number(argAddressSpace), arg.text(argTypeName), arg.number(argTypeQualifier)&qualifierConst != 0})
		if arg.err != nil {
			return nil, arg.err
		}
	}
	return params, query.err
}

// describe fills in the parameters that a launch passes to a native kernel. A local pointer is not among
// them: it gets the launch's dynamic shared memory. A type of the source's own has no known size.
func (s signature) describe(k *driver.Kernel) error {
	locals := 0
	for i, p := range s {
		size := scalarSizes[p.Type]
		switch {
		case strings.HasPrefix(p.Type, "image") || strings.HasPrefix(p.Type, "pipe") || p.Type == "sampler_t" || p.Type == "queue_t":
			return status.Errorf(status.Unsupported, "parameter %d is of the type %s, and a launch passes only buffers and scalars", i+1, p.Type)
		case p.isLocal():
			if locals++; locals > 1 {
				return status.Errorf(status.Unsupported,
					"parameter %d is a second __local pointer, and a launch has one size of shared memory: take one, and divide it", i+1)
			}
			continue
		case p.isBuffer():
			size = 8
		}
		k.Params, k.Unchecked = append(k.Params, driver.Param{Kind: driver.NativeParam, Size: size}), k.Unchecked || size == 0
	}
	if k.Unchecked {
		k.Params = nil
	}
	return nil
}

// check refuses arguments that the runtime might take for something else, such as a number for a buffer object.
func (s signature) check(args []driver.Arg) error {
	n := 0
	for _, p := range s {
		if p.isLocal() {
			continue
		}
		if n++; n <= len(args) && p.isBuffer() != (args[n-1].Value.Type == 0) {
			return status.Errorf(status.InvalidArgument, "argument %d is for a parameter of the type %s: pass a buffer for a pointer, and a number otherwise", n, p.Type)
		}
	}
	if n != len(args) {
		return status.Errorf(status.InvalidArgument, "the kernel takes %d arguments, not %d", n, len(args))
	}
	return nil
}
