package testkernels

import (
	"context"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/kernel"
)

// Run launches the kernel on a stream and waits for it. It uploads each slice among
// args to a buffer of its own, and afterwards reads the buffer back into the slice.
func (l Launch) Run(ctx context.Context, s *accel.Stream, module *accel.Module, args []any) error {
	k, err := module.Kernel(l.Name())
	if err != nil {
		return err
	}
	launchArgs := make([]any, len(args))
	var mirrors []mirror
	for i, arg := range args {
		m := mirrorOf(arg)
		if m == nil {
			launchArgs[i] = arg
			continue
		}
		defer m.free()
		if launchArgs[i], err = m.upload(ctx, s); err != nil {
			return err
		}
		mirrors = append(mirrors, m)
	}
	if err := s.Launch(k, accel.Groups(l.Groups, l.Size), launchArgs...); err != nil {
		return err
	}
	for _, m := range mirrors {
		if err := m.download(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// mirror is a slice of any element type, and the buffer that stands for it on a device.
type mirror interface {
	upload(context.Context, *accel.Stream) (buffer any, err error)
	download(context.Context, *accel.Stream) error
	free()
}

// mirrorOf returns nil if arg is not a slice.
func mirrorOf(arg any) mirror {
	switch v := arg.(type) {
	case []int8:
		return &typedMirror[int8]{values: v}
	case []int16:
		return &typedMirror[int16]{values: v}
	case []int32:
		return &typedMirror[int32]{values: v}
	case []int64:
		return &typedMirror[int64]{values: v}
	case []uint8:
		return &typedMirror[uint8]{values: v}
	case []uint16:
		return &typedMirror[uint16]{values: v}
	case []uint32:
		return &typedMirror[uint32]{values: v}
	case []uint64:
		return &typedMirror[uint64]{values: v}
	case []kernel.Float16:
		return &typedMirror[kernel.Float16]{values: v}
	case []kernel.BFloat16:
		return &typedMirror[kernel.BFloat16]{values: v}
	case []float32:
		return &typedMirror[float32]{values: v}
	case []float64:
		return &typedMirror[float64]{values: v}
	}
	return nil
}

type typedMirror[T accel.Element] struct {
	values []T
	buffer *accel.Buffer[T]
}

func (m *typedMirror[T]) upload(ctx context.Context, s *accel.Stream) (buffer any, err error) {
	if m.buffer, err = accel.Alloc[T](s.Device(), len(m.values)); err != nil {
		return nil, err
	}
	return m.buffer, m.buffer.Write(ctx, s, m.values)
}

func (m *typedMirror[T]) download(ctx context.Context, s *accel.Stream) error {
	return m.buffer.Read(ctx, s, m.values)
}

func (m *typedMirror[T]) free() {
	if m.buffer != nil {
		_ = m.buffer.Free() // the launch may have failed the device
	}
}
