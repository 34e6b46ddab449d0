package opencl

import (
	"maps"
	"slices"
	"strings"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/driver/cgen"
	"github.com/accelkit/accelkit/internal/backend/engine"
)

// module is a built program. It implements engine.Module.
type module struct {
	*clContext
	program    uintptr
	signatures map[string]signature
	// functions is guarded by the engine, which finds one kernel of a module at a time.
	functions []*function
}

// function is a kernel. A kernel object stores its arguments, so each launch that is being queued needs one to itself.
type function struct {
	module    *module
	name      string
	signature signature
	objects   engine.Pool[*kernelObject]
}

// kernelObject is a cl_kernel.
type kernelObject struct {
	handle uintptr
	// buffers are those that a Go kernel's last launch set, which most launches need not set again.
	buffers []*engine.Memory
}

func (c *clContext) LoadModule(image engine.Image) (_ engine.Module, err error) {
	m := &module{clContext: c}
	m.program, m.signatures, err = c.fromImage(image.Data)
	return m, err
}

func (m *module) Function(name string, generated *cgen.Kernel) (_ engine.Function, k driver.Kernel, err error) {
	f := &function{module: m, name: name}
	var known bool
	if f.signature, known = m.signatures[name]; !known {
		return nil, k, clStatus.Errorf(errorInvalidKernelName, "the module has %s", strings.Join(slices.Sorted(maps.Keys(m.signatures)), ", "))
	}
	if generated == nil {
		if err := f.signature.describe(&k); err != nil {
			return nil, k, err
		}
	}
	object, err := f.takeObject()
	if err != nil {
		return nil, k, err
	}
	defer f.objects.Release(object)
	m.functions = append(m.functions, f)
	query := m.newQuery(m.getGroupInfo, object.handle, m.device.id)
	k.GroupThreads, k.SharedBytes = int(query.number(kernelGroupSize)), int(query.number(kernelLocalMemory))
	if d := m.device; d.class == cpu && d.platform.quirks.understatesGroups {
		k.GroupThreads = d.info.Limits.GroupThreads
	}
	return f, k, query.err
}

func (f *function) takeObject() (*kernelObject, error) {
	return f.objects.Take(func() (*kernelObject, error) {
		handle, err := f.module.newKernel(f.module.program, f.name)
		return &kernelObject{handle: handle}, err
	})
}

func (m *module) Unload() error {
	for _, f := range m.functions {
		for _, object := range f.objects.All() {
			m.releaseKernel.Fast(object.handle)
		}
	}
	return m.Do(m.releaseProgram, m.program)
}
