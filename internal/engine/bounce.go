package engine

import (
	"unsafe"

	"github.com/accelkit/accelkit/internal/native"
)

// Host memory that the vendor will not pin is copied through a bounce buffer of
// the vendor's own. The device moves one half of it while the issuer moves the other.
const bounceHalf = 1 << 20

// hostAlloc returns pinned memory that is the vendor's own.
func (c *Calls) hostAlloc(size int) ([]byte, error) {
	var pointer uintptr
	if err := c.Try(c.HostAlloc, uintptr(unsafe.Pointer(&pointer)), uintptr(size), c.Flags.HostAlloc); err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(native.Pointer(pointer)), size), nil
}

func (d *device) newBounceBuffer() ([]byte, error) { return d.calls.hostAlloc(2 * bounceHalf) }

// chunk returns the part of b that starts at offset, and the half of the buffer that carries it.
func chunk(b []byte, offset int, buffer []byte) (part, half []byte) {
	part = b[offset:min(offset+bounceHalf, len(b))]
	return part, buffer[offset%len(buffer):][:len(part)]
}

// bounceIn copies src to the device, and returns when it is there.
func (s *stream) bounceIn(dst uintptr, src []byte) error {
	buffer, err := s.dev.bounces.take(s.dev.newBounceBuffer)
	if err != nil {
		return err
	}
	defer s.dev.bounces.release(buffer)
	c := s.dev.calls
	for offset := 0; offset < len(src); offset += bounceHalf {
		part, half := chunk(src, offset, buffer)
		copy(half, part)
		if offset > 0 {
			if err := s.pass(); err != nil {
				return err
			}
		}
		if err := c.Do(c.CopyToDevice, dst+uintptr(offset), pointerTo(half), uintptr(len(half)), s.native); err != nil {
			return err
		}
	}
	return s.pass()
}

// bounceOut copies from the device into dst, and returns when it is there.
func (s *stream) bounceOut(dst []byte, src uintptr) error {
	buffer, err := s.dev.bounces.take(s.dev.newBounceBuffer)
	if err != nil {
		return err
	}
	defer s.dev.bounces.release(buffer)
	c := s.dev.calls
	var arrivedPart, arrived []byte
	for offset := 0; offset < len(dst); offset += bounceHalf {
		part, half := chunk(dst, offset, buffer)
		if err := c.Do(c.CopyToHost, pointerTo(half), src+uintptr(offset), uintptr(len(half)), s.native); err != nil {
			return err
		}
		copy(arrivedPart, arrived)
		if err := s.pass(); err != nil {
			return err
		}
		arrivedPart, arrived = part, half
	}
	copy(arrivedPart, arrived)
	return nil
}
