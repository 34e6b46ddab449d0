package engine

import "github.com/accelkit/accelkit/accel/driver"

// handleCache is an issuer's direct-mapped cache of the device's handles. It spares the issuer the
// table's lock, whose cache line it would otherwise share with the thread that submits. An entry
// never goes stale: a handle is not reused, and no command names one that has been released.
type handleCache[T any] [64]struct {
	handle driver.Handle
	value  T
}

// get returns the value for a handle other than 0. On a miss it calls lookUp.
func (c *handleCache[T]) get(h driver.Handle, lookUp func() (T, error)) (T, error) {
	slot := &c[h%driver.Handle(len(c))]
	if slot.handle != h {
		value, err := lookUp()
		if err != nil {
			return value, err
		}
		slot.handle, slot.value = h, value
	}
	return slot.value, nil
}
