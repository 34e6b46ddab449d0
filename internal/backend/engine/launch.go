package engine

import (
	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/driver/cgen"
)

// kernel is a function of a loaded module.
type kernel struct {
	function Function
	// generated is nil unless it was written in Go.
	generated *cgen.Kernel
}

func (s *stream) launch(l *driver.Launch) error {
	k, err := s.issuer.kernels.get(l.Kernel, func() (*kernel, error) { return s.dev.findKernel(l.Kernel) })
	if err != nil {
		return err
	}
	for i := range l.Args {
		if arg := &l.Args[i]; arg.Value.Type == 0 {
			if _, err := s.region(arg.Buffer); err != nil {
				return err
			}
		}
	}
	run := &s.issuer.launch
	run.Launch, run.Function, run.Generated, run.Record, run.Tag = l, k.function, k.generated, s.record.Region, s.issuer.seq
	s.issuer.mayFault = s.issuer.mayFault || k.generated != nil
	return s.queue.Launch(run)
}

// located is region for a span that has been checked.
func (s *stream) located(span driver.Span) Region {
	r, _ := s.region(span)
	return r
}

func (d *device) findKernel(h driver.Handle) (*kernel, error) {
	if k := d.kernels.Get(h); k != nil {
		return k, nil
	}
	return nil, unknownHandle("a kernel", h)
}
