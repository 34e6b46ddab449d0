package conformance

import (
	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/kernel"
	"github.com/accelkit/accelkit/internal/testing/testkernels"
)

func (t *trial) load(sources ...accel.Source) *accel.Module {
	module, err := t.dev.Load(t.ctx, sources...)
	t.must(err)
	return module
}

func (t *trial) kernel(module *accel.Module, name string) *accel.Kernel {
	k, err := module.Kernel(name)
	t.must(err)
	return k
}

// step returns a kernel that applies advance to each element of a buffer.
func (t *trial) step() *accel.Kernel { return t.kernel(t.load(testkernels.Basics()...), "Step") }

func (t *trial) wantUsable(when string) {
	b := upload(t, t.stream, []int64{1})
	t.must(t.stream.Launch(t.step(), accel.Threads(1), b, 1))
	wantContents(t, "a launch "+when, t.stream, b, []int64{advance(1, 1)})
}

func (t *trial) wantAsInGo(rule string, module *accel.Module, l testkernels.Launch) {
	if err := l.For(&t.info).Check(func(args []any) error { return t.run(module, l, args) }); err != nil {
		t.failf("the rule is that %s, but: %v", rule, err)
	}
}

// run launches a kernel with a buffer in place of each slice, and reads the buffers back into them.
func (t *trial) run(module *accel.Module, l testkernels.Launch, values []any) error {
	args, reads := make([]any, len(values)), make([]func() error, len(values))
	for i, value := range values {
		args[i], reads[i] = t.argument(value)
	}
	if err := t.stream.Launch(t.kernel(module, l.Name()), accel.Groups(l.Groups, l.Size), args...); err != nil {
		return err
	}
	for _, read := range reads {
		if err := read(); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) argument(value any) (arg any, read func() error) {
	switch v := value.(type) {
	case []int8:
		return mirror(t, v)
	case []int16:
		return mirror(t, v)
	case []int32:
		return mirror(t, v)
	case []int64:
		return mirror(t, v)
	case []uint8:
		return mirror(t, v)
	case []uint16:
		return mirror(t, v)
	case []uint32:
		return mirror(t, v)
	case []uint64:
		return mirror(t, v)
	case []kernel.Float16:
		return mirror(t, v)
	case []kernel.BFloat16:
		return mirror(t, v)
	case []float32:
		return mirror(t, v)
	case []float64:
		return mirror(t, v)
	}
	return value, func() error { return nil }
}

func mirror[T accel.Element](t *trial, values []T) (buffer any, read func() error) {
	b := upload(t, t.stream, values)
	return b, func() error { return b.Read(t.ctx, t.stream, values) }
}

// loadProbe asks for a feature by loading a kernel that needs it.
func loadProbe(body string) func(*trial) error {
	return func(t *trial) error {
		_, err := t.dev.Load(t.ctx, tiny(body))
		return err
	}
}

func hostAccessProbe(t *trial) error {
	return t.newStream().Launch(t.step(), accel.Threads(1), allocHost[int64](t, t.dev, 1), 1)
}
