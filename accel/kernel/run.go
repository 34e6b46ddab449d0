package kernel

import (
	"errors"
	"fmt"
	"math"
	"path"
	"runtime"
	"strings"
	"sync"
)

// maxGroupThreads is as large a group as any device takes.
const maxGroupThreads = 1024

// Run calls body as plain Go, once for each thread of a grid of groups of the
// given size, and returns when all have ended:
//
//	err := kernel.Run(kernel.Dim{X: 4}, kernel.Dim{X: 256}, func(t kernel.Thread) {
//		Saxpy(t, 2, x, y)
//	})
//
// Each thread is a goroutine, so the race detector sees races between the
// threads of a group. Groups run one after another, which hides the races
// between groups that the simulator reports. A panic, or a barrier that part of
// a group misses, ends the run with an error that names the line and the thread.
//
// The Go compiler decides what the language leaves open: a float too large for
// the integer it is converted to does not saturate, and on arm64 x*y + z is fused.
func Run(groups, size Dim, body func(Thread)) error {
	groups, size = groups.filled(), size.filled()
	switch {
	case !groups.within(math.MaxInt):
		return fmt.Errorf("kernel.Run: cannot run %v groups", groups)
	case size.X == 0 || !size.within(maxGroupThreads):
		return fmt.Errorf("kernel.Run: a group of %v threads; it must have 1 to %d", size, maxGroupThreads)
	case body == nil:
		return errors.New("kernel.Run: no function to run")
	}
	for i := range groups.count() {
		g := &group{position: groups.position(i), size: size, groups: groups}
		if err := g.run(body); err != nil {
			return err
		}
	}
	return nil
}

// filled counts a Y or Z left at 0 as 1.
func (d Dim) filled() Dim {
	if d.Y == 0 {
		d.Y = 1
	}
	if d.Z == 0 {
		d.Z = 1
	}
	return d
}

// within reports whether a filled size has from 0 to limit positions.
func (d Dim) within(limit int) bool {
	return d.X >= 0 && d.Y > 0 && d.Z > 0 && d.X <= limit/d.Y/d.Z
}

// group is the threads that can wait for each other.
//
// The goroutine in run does all the matching of threads at barriers. A lock
// among the threads themselves would order them for the race detector, and so
// hide their races.
type group struct {
	position, size, groups Dim

	stops  []chan stop
	resume []chan *meeting
	shared sync.Map // a sharedKey, to its slice
}

// stop is where a thread has come to rest: at a meeting, or at its end.
type stop struct {
	name  string // of the function that the thread waits in; empty at its end
	stack stack
	value any
	err   error // of a thread that panicked
}

// meeting is the values that a group's threads brought to one call.
type meeting struct {
	values []any
	first  sync.Once
	result any
}

// once returns f of the values, which only the first caller computes.
func (m *meeting) once(f func([]any) any) any {
	m.first.Do(func() { m.result = f(m.values) })
	return m.result
}

func (g *group) run(body func(Thread)) error {
	n := g.size.count()
	g.stops, g.resume = make([]chan stop, n), make([]chan *meeting, n)
	for rank := range n {
		g.stops[rank], g.resume[rank] = make(chan stop, 1), make(chan *meeting, 1)
	}
	var threads sync.WaitGroup
	for rank := range n {
		threads.Go(func() { Thread{g, rank}.run(body) })
	}
	defer func() {
		for _, resume := range g.resume {
			close(resume)
		}
		threads.Wait()
	}()

	stops := make([]stop, n)
	for {
		m := &meeting{values: make([]any, n)}
		for rank := range n {
			stops[rank] = <-g.stops[rank]
			m.values[rank] = stops[rank].value
		}
		if err := g.check(stops); err != nil || stops[0].name == "" {
			return err
		}
		for _, resume := range g.resume {
			resume <- m
		}
	}
}

// check returns the first panic, or else an error unless all threads stopped at one place.
func (g *group) check(stops []stop) error {
	for _, s := range stops {
		if s.err != nil {
			return s.err
		}
	}
	for rank, s := range stops {
		if s.stack == stops[0].stack {
			continue
		}
		waiter, other := 0, rank
		if stops[0].name == "" {
			waiter, other = rank, 0
		}
		instead := "has returned"
		if o := stops[other]; o.name != "" {
			instead = fmt.Sprintf("is in %s at %s", o.name, o.stack)
		}
		return fmt.Errorf("%s: part of a group misses this %s: %s waits here, but %s %s",
			stops[waiter].stack, stops[waiter].name, Thread{g, waiter}.name(), Thread{g, other}.name(), instead)
	}
	return nil
}

func (t Thread) run(body func(Thread)) {
	returned := false
	defer func() {
		var end stop
		switch cause := recover(); {
		case cause != nil:
			end.err = fmt.Errorf("%s: %s: panic: %v", callPath().innermost(), t.name(), cause)
		case !returned:
			end.err = fmt.Errorf("%s: %s called runtime.Goexit", callPath().innermost(), t.name())
		}
		t.group.stops[t.rank] <- end
	}()
	body(t)
	returned = true
}

// meet waits for the rest of the group. If they will never come, it ends the thread.
func (t Thread) meet(name string, value any) *meeting {
	t.group.stops[t.rank] <- stop{name: name, stack: callPath(), value: value}
	m, ok := <-t.group.resume[t.rank]
	if !ok {
		runtime.Goexit()
	}
	return m
}

func (t Thread) name() string {
	l, g := t.Local(), t.Group()
	return fmt.Sprintf("thread (%d,%d,%d) of group (%d,%d,%d)", l.X, l.Y, l.Z, g.X, g.Y, g.Z)
}

// stack is the innermost calls that led to a place in a kernel.
type stack [32]uintptr

func callPath() (s stack) {
	runtime.Callers(2, s[:])
	return s
}

// lines returns the user's lines in the stack, innermost first.
func (s stack) lines() []string {
	const self = "github.com/accelkit/accelkit/accel/kernel."
	var lines []string
	frames := runtime.CallersFrames(s[:])
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		pkg, _, _ := strings.Cut(f.Function, ".")
		if f.File != "" && pkg != "runtime" && pkg != "sync" && !strings.HasPrefix(f.Function, self) {
			lines = append(lines, fmt.Sprintf("%s:%d", path.Base(f.File), f.Line))
		}
	}
	return lines
}

func (s stack) innermost() string {
	line, _, _ := strings.Cut(s.String(), " < ")
	return line
}

// String returns the line, followed by those of its callers.
func (s stack) String() string { return strings.Join(s.lines(), " < ") }
