package kernel

import "runtime"

// Thread is one call of a kernel: its position in the grid, and its link to the
// other threads of its group. Only a launch, or [Run], makes one.
type Thread struct {
	group *group
	// rank numbers the threads of a group, with X varying fastest and Z slowest.
	rank int
}

// Index returns Global().X, the thread's position in a grid of one dimension.
func (t Thread) Index() int { return t.Global().X }

// Global returns the thread's position in the grid: Group * GroupSize + Local.
func (t Thread) Global() Dim {
	g, size, l := t.Group(), t.GroupSize(), t.Local()
	return Dim{g.X*size.X + l.X, g.Y*size.Y + l.Y, g.Z*size.Z + l.Z}
}

// Local returns the thread's position in its group.
func (t Thread) Local() Dim { return t.group.size.position(t.rank) }

// Group returns the position of the thread's group among the groups.
func (t Thread) Group() Dim { return t.group.position }

// GroupSize returns how many threads a group has along each axis, at least 1.
func (t Thread) GroupSize() Dim { return t.group.size }

// Groups returns how many groups the grid has along each axis, at least 1.
func (t Thread) Groups() Dim { return t.group.groups }

// Barrier waits until every thread of the group has reached this same call.
// What they wrote before it, to shared or device memory, they can all read
// after it. It is a bug for part of a group to miss a barrier, by returning
// early or by taking another branch.
func (t Thread) Barrier() { t.rendezvous("Barrier", nil) }

// Shared returns n elements of fast memory that the threads of a group share.
// The length n must be a constant. Each call in the source stands for one slice
// per group, however often it runs. The elements are undefined until written.
//
//go:noinline
func Shared[T Element](t Thread, n int) []T {
	// The Go compiler copies a call when it inlines the function around it.
	var pc [1]uintptr
	runtime.Callers(2, pc[:])
	frame, _ := runtime.CallersFrames(pc[:]).Next()
	key := sharedKey[T]{file: frame.File, line: frame.Line}
	if frame.Func != nil {
		key.pc = frame.PC
	}
	s, ok := t.group.shared.Load(key)
	if !ok {
		s, _ = t.group.shared.LoadOrStore(key, undefined[T](n))
	}
	return s.([]T)
}

// sharedKey is a call of Shared in the source. The pc tells apart calls on one line.
type sharedKey[T Element] struct {
	file string
	line int
	pc   uintptr
}
