package engine

import (
	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// memory returns the allocation behind a handle. Only the stream's issuer may call it.
func (s *stream) memory(h driver.Handle) (*memory, error) {
	return s.issuer.memories.get(h, func() (*memory, error) {
		if m := find[*memory](s.dev, h); m != nil {
			return m, nil
		}
		return nil, unknownHandle("memory", h)
	})
}

// region resolves a span that the device is to read or write. A span with no memory gives an empty Region.
func (s *stream) region(span driver.Span) (Region, error) {
	if span.Memory == 0 {
		return Region{}, nil
	}
	m, err := s.memory(span.Memory)
	if err != nil {
		return Region{}, err
	}
	if m.Handle == 0 {
		return Region{}, status.Errorf(status.Unsupported,
			"the device cannot address this host buffer, which the vendor did not pin: copy it to a device buffer")
	}
	return m.region(span), nil
}

func (m *memory) region(span driver.Span) Region { return Region{m.Memory, span.Offset, span.Size} }

// address resolves a span to a device address, as the collective and symmetric libraries take it.
func (s *stream) address(span driver.Span) (uintptr, error) {
	r, err := s.region(span)
	return r.Address(), err
}
