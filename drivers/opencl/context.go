package opencl

import (
	"sync"
	"unsafe"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/backend/engine"
	"github.com/accelkit/accelkit/internal/native"
)

// clContext is an open device. It implements engine.Context and engine.Compiler.
type clContext struct {
	*api
	device *device
	handle uintptr

	events engine.Pool[*event]
	// clockZero is the Unix time at which the device's clock read 0. noClock says that it gives no times.
	clockZero int64
	noClock   bool

	mu sync.Mutex
	// used is the bytes in buffers. OpenCL does not tell what is free.
	used   int64
	closed bool
}

func (l *loader) Open(ordinal int, _ *driver.Info) (_ engine.Context, err error) {
	defer native.KeepSignalHandlers()()
	d := l.devices[ordinal]
	c := &clContext{api: l.api, device: d}
	if thread := d.platform.quirks.thread; thread != nil {
		c.api = l.on(thread())
	}
	properties := [...]uintptr{contextPlatform, d.platform.id, 0}
	c.handle, err = c.create(c.createContext, uintptr(unsafe.Pointer(&properties)), 1, uintptr(unsafe.Pointer(&d.id)), 0, 0)
	return c, err
}

func (c *clContext) Handle() uintptr { return c.handle }

// Bind and Unbind do nothing: a context belongs to no thread.
func (c *clContext) Bind() error { return nil }
func (c *clContext) Unbind()     {}

// Drain does nothing: a release does not wait, since each command retains what it uses.
func (c *clContext) Drain() error { return nil }

func (c *clContext) Close(bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	c.releaseContext.Fast(c.handle)
}

func (c *clContext) MemoryInfo() (free, total int64, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	total = c.device.info.MemoryBytes
	return total - c.used, total, nil
}

// Alloc counts the memory itself, since runtimes promise more than the device has, and fail when it is used.
func (c *clContext) Alloc(size int64) (*engine.Memory, error) {
	if most := c.device.info.MaxBufferBytes; size > most {
		return nil, clStatus.Errorf(errorInvalidBufferSize, "one may have %d bytes", most)
	}
	if err := c.reserve(size); err != nil {
		return nil, err
	}
	handle, err := c.create(c.createBuffer, c.handle, memoryReadWrite, uintptr(size), 0)
	if err != nil {
		_ = c.reserve(-size)
		return nil, err
	}
	m := &engine.Memory{Handle: handle, Size: size}
	if err := c.makeResident(m); err != nil {
		_ = c.Free(m)
		return nil, err
	}
	return m, nil
}

// reserve counts size more bytes as used, or fewer if it is negative.
func (c *clContext) reserve(size int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if free := c.device.info.MemoryBytes - c.used; size > free {
		return clStatus.Errorf(errorAllocationFailure, "%d bytes are free", free)
	}
	c.used += size
	return nil
}

// makeResident has a device with memory of its own find room for a buffer now. It would
// otherwise do so at the first use, where others' use of the device would fail a stream.
func (c *clContext) makeResident(m *engine.Memory) error {
	if c.device.unified {
		return nil
	}
	q, err := c.create(c.createQueue, c.handle, c.device.id, 0)
	if err != nil {
		return err
	}
	defer c.releaseQueue.Fast(q)
	if err := c.Try(c.migrate, q, 1, uintptr(unsafe.Pointer(&m.Handle)), migrateUndefined, 0, 0, 0); err != nil {
		return err
	}
	return c.Do(c.finish, q)
}

func (c *clContext) Free(m *engine.Memory) error {
	_ = c.reserve(-m.Size)
	return c.Do(c.releaseBuffer, m.Handle)
}

// AllocHost returns memory that kernels can use only if the device has fine-grained shared virtual memory.
func (c *clContext) AllocHost(size int) (*engine.Memory, error) {
	if !c.device.fineGrained {
		return &engine.Memory{Size: int64(size), Host: make([]byte, size)}, nil
	}
	address := c.svmAlloc.Word(c.handle, memoryReadWrite|memoryFineGrain, uintptr(size), 0)
	if address == 0 {
		return nil, status.Errorf(status.OutOfMemory, "clSVMAlloc has no room for %d bytes", size)
	}
	m, err := c.wrap(native.Bytes(address, size))
	if err != nil {
		c.svmFree.Fast(c.handle, address)
	}
	return m, err
}

func (c *clContext) FreeHost(m *engine.Memory) error {
	if m.Handle == 0 {
		return nil
	}
	err := c.Do(c.releaseBuffer, m.Handle)
	c.svmFree.Fast(c.handle, native.AddressOf(m.Host))
	return err
}

// Pin makes a buffer object if kernels can use host memory. Copies need none, since they take any pointer.
func (c *clContext) Pin(host []byte) (*engine.Memory, error) {
	if info := &c.device.info; info.Has(driver.FeatureHostAccess) && int64(len(host)) <= info.MaxBufferBytes {
		return c.wrap(host)
	}
	return &engine.Memory{Size: int64(len(host)), Host: host}, nil
}

func (c *clContext) Unpin(m *engine.Memory) error {
	if m.Handle == 0 {
		return nil
	}
	return c.Do(c.releaseBuffer, m.Handle)
}

// wrap makes a buffer object of host memory.
func (c *clContext) wrap(host []byte) (*engine.Memory, error) {
	handle, err := c.create(c.createBuffer, c.handle, memoryReadWrite|memoryUseHostPointer, uintptr(len(host)), native.AddressOf(host))
	if err != nil {
		return nil, err
	}
	return &engine.Memory{Handle: handle, Size: int64(len(host)), Host: host}, nil
}
