// Package handle is the table in which a device keeps the objects behind its handles.
package handle

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/accelkit/accelkit/accel/driver"
)

// ErrClosed is the error of [Table.Build] once the table is closed.
var ErrClosed = errors.New("the table of handles is closed")

// Table maps handles to objects. Handles count up from 1 and are never reused.
// The zero Table is empty, and it is safe for concurrent use.
type Table[O any] struct {
	mu      sync.RWMutex
	last    driver.Handle
	objects map[driver.Handle]O
	closed  bool
}

// Reserve returns a new handle with no object, for use with [Table.Put].
// It lets a second table take its handles from this one, so that the two never share one.
func (t *Table[O]) Reserve() driver.Handle {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last++
	return t.last
}

// Put stores an object under a handle from [Table.Reserve].
func (t *Table[O]) Put(h driver.Handle, o O) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.putLocked(h, o)
}

func (t *Table[O]) putLocked(h driver.Handle, o O) {
	if t.objects == nil {
		t.objects = map[driver.Handle]O{}
	}
	t.objects[h] = o
}

// Add stores an object under a new handle.
func (t *Table[O]) Add(o O) driver.Handle {
	h := t.Reserve()
	t.Put(h, o)
	return h
}

// Build is Add for an object that needs its own handle, or must not be made after
// [Table.Close]. It calls build with the table locked, so build must not use the table.
func (t *Table[O]) Build(build func(driver.Handle) (O, error)) (driver.Handle, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return 0, ErrClosed
	}
	o, err := build(t.last + 1)
	if err != nil {
		return 0, err
	}
	t.last++
	t.putLocked(t.last, o)
	return t.last, nil
}

// Close makes every later Build fail, and reports whether the table was open. The objects stay.
func (t *Table[O]) Close() (wasOpen bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	wasOpen, t.closed = !t.closed, true
	return wasOpen
}

// Get returns the object of a handle, or the zero O if there is none.
func (t *Table[O]) Get(h driver.Handle) O {
	t.mu.RLock()
	o := t.objects[h]
	t.mu.RUnlock()
	return o
}

// Len returns the number of objects.
func (t *Table[O]) Len() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.objects)
}

// Remove takes a handle out of the table. It returns the object, or the zero O if there was none.
func (t *Table[O]) Remove(h driver.Handle) O {
	t.mu.Lock()
	defer t.mu.Unlock()
	o := t.objects[h]
	delete(t.objects, h)
	return o
}

// RemoveFunc takes out and returns the objects that match, oldest first. It calls match with the table locked.
func (t *Table[O]) RemoveFunc(match func(O) bool) []O {
	t.mu.Lock()
	defer t.mu.Unlock()
	var removed []O
	for _, h := range slices.Sorted(maps.Keys(t.objects)) {
		if o := t.objects[h]; match(o) {
			removed = append(removed, o)
			delete(t.objects, h)
		}
	}
	return removed
}

// RemoveAll empties the table and returns its objects, oldest first.
func (t *Table[O]) RemoveAll() []O { return t.RemoveFunc(func(O) bool { return true }) }

// All returns the table's objects of type T, oldest first.
func All[T, O any](t *Table[O]) []T {
	t.mu.RLock()
	defer t.mu.RUnlock()
	var found []T
	for _, h := range slices.Sorted(maps.Keys(t.objects)) {
		if o, ok := any(t.objects[h]).(T); ok {
			found = append(found, o)
		}
	}
	return found
}
