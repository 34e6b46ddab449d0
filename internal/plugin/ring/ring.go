// Package ring is a pair of byte pipes in shared memory, between a program and
// its plugin. A write never blocks, and neither side makes a system call while
// the other is awake.
//
// The peer may scribble on anything here. Each side keeps its own position in
// private memory, reads the peer's once and checks it, and copies bytes out
// before it looks at them.
package ring

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"

	"github.com/accelkit/accelkit/internal/shm"
)

// Layout is the version of what follows, and of the frames that package wire puts in it.
const Layout = 1

// A mapping is two pipes: commands, then reports. Words that different sides
// write lie in different pairs of cache lines.
const (
	writtenAt   = 0   // uint64: bytes ever written
	consumedAt  = 128 // uint64: bytes ever read
	bellAt      = 256 // uint32: the doorbell that wakes the reader
	watchedAt   = 260 // uint32: 0 while the reader wants waking only for what is urgent
	ignoredAt   = 264 // uint64: the topic that the reader will look for soon without being woken, or 0
	heartbeatAt = 384 // uint64: goes up while the reader is alive
	dataAt      = 4096

	capacity  = 256 << 10
	pipeBytes = dataAt + capacity
)

// ErrCorrupt means that the peer's position makes no sense.
var ErrCorrupt = errors.New("the shared ring is corrupt")

type pipe struct {
	written, consumed, heartbeat *atomic.Uint64
	ignored                      *atomic.Uint64
	watched                      *atomic.Uint32
	bell                         shm.Bell
	data                         []byte
}

func pipeAt(mapping []byte, index int) pipe {
	b := mapping[index*pipeBytes:][:pipeBytes]
	return pipe{
		written:   shm.Uint64(b, writtenAt),
		consumed:  shm.Uint64(b, consumedAt),
		heartbeat: shm.Uint64(b, heartbeatAt),
		ignored:   shm.Uint64(b, ignoredAt),
		watched:   shm.Uint32(b, watchedAt),
		bell:      shm.BellAt(b, bellAt),
		data:      b[dataAt:],
	}
}

// End is one process's side of the pair.
type End struct {
	Out Writer
	In  Reader

	mapping []byte
	closing sync.Once
}

// Create returns the program's end, and the file that gives the plugin its own.
func Create() (*End, *os.File, error) {
	mapping, f, err := shm.New("accel-rings", 2*pipeBytes)
	if err != nil {
		return nil, nil, err
	}
	return newEnd(mapping, 0, 1), f, nil
}

// Attach returns the plugin's end.
func Attach(f *os.File) (*End, error) {
	mapping, err := shm.Map(f)
	if err != nil {
		return nil, err
	}
	if len(mapping) != 2*pipeBytes {
		shm.Unmap(mapping)
		return nil, errors.New("the shared ring has the wrong size")
	}
	return newEnd(mapping, 1, 0), nil
}

func newEnd(mapping []byte, out, in int) *End {
	e := &End{mapping: mapping}
	e.Out.pipe, e.In.pipe = pipeAt(mapping, out), pipeAt(mapping, in)
	return e
}

// Close unmaps the pair. Calls that come later do nothing.
func (e *End) Close() {
	e.closing.Do(func() {
		e.In.close()
		e.Out.close()
		shm.Unmap(e.mapping)
	})
}
