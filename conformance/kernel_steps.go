package conformance

import (
	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/internal/testing/testkernels"
)

func (t *caseRun) load(sources ...accel.Source) *accel.Module {
	module, err := t.dev.Load(t.ctx, sources...)
	t.must(err)
	t.keep(module)
	return module
}

func (t *caseRun) kernel(module *accel.Module, name string) *accel.Kernel {
	k, err := module.Kernel(name)
	t.must(err)
	return k
}

// step returns a kernel that applies advance to each element of a buffer.
func (t *caseRun) step() *accel.Kernel { return t.kernel(t.load(testkernels.Basics()...), "Step") }

func (t *caseRun) wantUsable(when string) {
	b := upload(t, t.stream, []int64{1})
	t.must(t.stream.Launch(t.step(), accel.Threads(1), b, 1))
	wantContents(t, "a launch "+when, t.stream, b, []int64{advance(1, 1)})
}

// wantAsInGo checks that a launch gives the same results on the device as in Go.
func (t *caseRun) wantAsInGo(rule string, module *accel.Module, l testkernels.Launch) {
	if err := l.For(&t.info).Check(func(args []any) error { return l.Run(t.ctx, t.stream, module, args) }); err != nil {
		t.failf("the rule is that %s, but: %v", rule, err)
	}
}

// loadProbe returns a probe that loads a kernel whose body needs a feature.
func loadProbe(body string) func(*caseRun) error {
	return func(t *caseRun) error {
		module, err := t.dev.Load(t.ctx, tiny(body))
		t.keep(module)
		return err
	}
}

func hostAccessProbe(t *caseRun) error {
	return t.newStream().Launch(t.step(), accel.Threads(1), allocHost[int64](t, t.dev, 1), 1)
}
