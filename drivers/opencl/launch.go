package opencl

import (
	"cmp"
	"math"
	"unsafe"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/backend/engine"
	"github.com/accelkit/accelkit/internal/native"
)

func (q *queue) Launch(l *engine.Launch) error {
	// Runtimes count a launch's groups in 32 bits, and would run only some.
	if g := l.Groups; uint64(g.X)*uint64(g.Y)*uint64(g.Z) > math.MaxUint32 {
		return status.Errorf(status.LaunchFailed, "%v groups are over OpenCL's limit of %d in all", g, uint32(math.MaxUint32))
	}
	f := l.Function.(*function)
	object, err := f.takeObject()
	if err != nil {
		return err
	}
	defer f.objects.Release(object)
	if err := q.syncHostArgs(l, true); err != nil {
		return err
	}
	if l.Generated == nil {
		err = q.launchNative(l, f.signature, object.handle)
	} else if err = q.setGeneratedArgs(l, object); err == nil {
		err = q.run(l, object.handle)
	}
	if err != nil {
		return err
	}
	return q.syncHostArgs(l, false)
}

// run queues a kernel object whose arguments have been set.
func (q *queue) run(l *engine.Launch, kernel uintptr) error {
	groups, size := l.Groups, l.GroupSize
	if l.Generated != nil && q.device.looped() {
		size.X, size.Y, size.Z = 1, 1, 1
	}
	q.local = [3]uintptr{uintptr(size.X), uintptr(size.Y), uintptr(size.Z)}
	q.global = [3]uintptr{uintptr(groups.X * size.X), uintptr(groups.Y * size.Y), uintptr(groups.Z * size.Z)}
	return q.enqueue(q.launch, q.handle, kernel, 3, 0, uintptr(unsafe.Pointer(&q.global)), uintptr(unsafe.Pointer(&q.local)), 0, 0, q.event())
}

// syncHostArgs keeps each host buffer among the arguments coherent with its buffer object, before the
// kernel or after it. A copy between the two is OpenCL's way to ask, and is free where they are the same memory.
func (q *queue) syncHostArgs(l *engine.Launch, before bool) (err error) {
	for i := 0; i < len(l.Args) && err == nil; i++ {
		switch r := regionOf(l, i); {
		case r.Memory == nil || r.Memory.Host == nil:
		case before:
			err = q.CopyToDevice(r, r.Bytes())
		default:
			err = q.CopyToHost(r.Bytes(), r)
		}
	}
	return err
}

// regionOf returns the region of an argument. It has no Memory for a scalar or an empty buffer.
func regionOf(l *engine.Launch, arg int) engine.Region {
	if r := l.Buffers[arg]; r.Size > 0 {
		return r
	}
	return engine.Region{}
}

// setGeneratedArgs follows cgen.OpenCL: the words, the record unless the dialect is looped, and a buffer for each slice.
func (q *queue) setGeneratedArgs(l *engine.Launch, object *kernelObject) error {
	offset := func(span driver.Span) uint64 { return uint64(span.Offset) }
	record, looped := uint64(l.Record.Offset), q.device.looped()
	if looped {
		record = uint64(native.AddressOf(l.Record.Bytes())) // PoCL reaches all shared memory without being told of it
	}
	q.words = l.Generated.AppendArgs(q.words[:0], l.Launch, record, l.Tag, offset)
	err := q.Do(q.setArg, object.handle, 0, 8*uintptr(len(q.words)), uintptr(unsafe.Pointer(&q.words[0])))
	next := 0
	set := func(m *engine.Memory) {
		if next == len(object.buffers) {
			object.buffers = append(object.buffers, unset)
		}
		if object.buffers[next] != m && err == nil {
			object.buffers[next] = unset
			if err = q.setBuffer(object.handle, 1+next, cmp.Or(m, noMemory).Handle); err == nil {
				object.buffers[next] = m
			}
		}
		next++
	}
	if !looped {
		set(l.Record.Memory)
	}
	for i := range l.Args {
		if l.Args[i].Value.Type == 0 {
			set(regionOf(l, i).Memory)
		}
	}
	return err
}

// unset stands for an argument that has no value yet, and noMemory for a null one.
var unset, noMemory = new(engine.Memory), new(engine.Memory)

func (q *queue) setBuffer(kernel uintptr, index int, buffer uintptr) error {
	q.buffer = buffer
	return q.Do(q.setArg, kernel, uintptr(index), unsafe.Sizeof(q.buffer), uintptr(unsafe.Pointer(&q.buffer)))
}
