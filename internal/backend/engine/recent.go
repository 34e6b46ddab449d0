package engine

import "github.com/accelkit/accelkit/accel/driver"

// recent spares an issuer the device's lock, whose cache line it would otherwise
// trade with the thread that submits. An entry never goes stale: a handle is not
// reused, and no command names one that has been released.
type recent[T any] [64]struct {
	handle driver.Handle
	value  T
}

// get returns what look, which is called only if it must be, gives for a handle other than 0.
func (r *recent[T]) get(h driver.Handle, look func() (T, error)) (T, error) {
	slot := &r[h%driver.Handle(len(r))]
	if slot.handle != h {
		value, err := look()
		if err != nil {
			return value, err
		}
		slot.handle, slot.value = h, value
	}
	return slot.value, nil
}
