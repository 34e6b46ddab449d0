package opencl

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/backend/engine"
)

// view is a native kernel's buffer argument. The kernel takes no offset, so a view that begins inside its
// allocation needs a buffer object of its own: a sub-buffer if it is aligned for one, and otherwise a copy.
type view struct {
	engine.Region
	written bool
	// own is that buffer object, if there is one, and copied says which kind.
	own    engine.Memory
	copied bool
}

func (v *view) overlaps(other *view) bool {
	return v.Memory == other.Memory && v.Offset < other.Offset+other.Size && other.Offset < v.Offset+v.Size
}

// launchNative sets the arguments of a kernel in OpenCL C, and queues it.
func (q *queue) launchNative(l *engine.Launch, params signature, kernel uintptr) (err error) {
	if err := params.check(l.Args); err != nil {
		return err
	}
	defer q.releaseViews()
	arg := 0 // a __local parameter takes no argument
	for i, p := range params {
		switch {
		case p.isLocal():
			err = q.Do(q.setArg, kernel, uintptr(i), uintptr(max(l.SharedBytes, 1)), 0)
		case p.isBuffer():
			var buffer uintptr
			if buffer, err = q.addView(regionOf(l, arg), !p.readOnly()); err == nil {
				err = q.setBuffer(kernel, i, buffer)
			}
		default:
			q.value = l.Args[arg].Value.Bits // little-endian, so a narrower value is in front
			err = q.Do(q.setArg, kernel, uintptr(i), uintptr(l.Args[arg].Value.Type.Size()), uintptr(unsafe.Pointer(&q.value)))
		}
		if err != nil {
			return fmt.Errorf("parameter %d, of the type %s: %w", i+1, p.Type, err)
		}
		if !p.isLocal() {
			arg++
		}
	}
	if err := q.checkCopiedViews(); err != nil {
		return err
	}
	err = q.run(l, kernel)
	for i := 0; i < len(q.views) && err == nil; i++ {
		if v := &q.views[i]; v.copied && v.written {
			err = q.CopyOnDevice(v.Region, v.own.Whole())
		}
	}
	return err
}

// addView returns the buffer object to pass for a region.
func (q *queue) addView(r engine.Region, written bool) (buffer uintptr, err error) {
	if r.Memory == nil {
		return 0, nil
	}
	at := slices.IndexFunc(q.views, func(v view) bool { return v.Region == r })
	if at < 0 {
		at, q.views = len(q.views), append(q.views, view{Region: r})
		if err := q.createViewBuffer(&q.views[at]); err != nil {
			return 0, err
		}
	}
	v := &q.views[at]
	v.written = v.written || written
	return cmp.Or(v.own.Handle, r.Memory.Handle), nil
}

func (q *queue) createViewBuffer(v *view) (err error) {
	switch {
	case v.Offset == 0:
		return nil
	case v.Offset%q.device.alignment == 0:
		region := [2]uintptr{uintptr(v.Offset), uintptr(v.Size)}
		v.own.Handle, err = q.create(q.createSubBuffer, v.Memory.Handle, 0, subBufferRegion, uintptr(unsafe.Pointer(&region)))
		return err
	}
	v.own.Size, v.copied = v.Size, true
	if v.own.Handle, err = q.create(q.createBuffer, q.clContext.handle, memoryReadWrite, uintptr(v.Size), 0); err != nil {
		return err
	}
	return q.CopyOnDevice(v.own.Whole(), v.Region)
}

// checkCopiedViews refuses a launch in which a copy would hide one argument's writes from another.
func (q *queue) checkCopiedViews() error {
	for i := range q.views {
		for j := range i {
			if a, b := &q.views[i], &q.views[j]; (a.copied || b.copied) && (a.written || b.written) && a.overlaps(b) {
				return status.Errorf(status.Unsupported, "two arguments overlap, and one does not begin at a multiple of %d bytes, as OpenCL needs: "+
					"pass the whole buffer and an offset, or declare both const", q.device.alignment)
			}
		}
	}
	return nil
}

// releaseViews releases the views' own buffer objects. The queued commands retain them until they end.
func (q *queue) releaseViews() {
	for i := range q.views {
		if own := q.views[i].own.Handle; own != 0 {
			q.releaseBuffer.Fast(own)
		}
	}
	clear(q.views)
	q.views = q.views[:0]
}
