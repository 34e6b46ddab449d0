//go:build !linux || accel_portable

package shm

import (
	"math"
	"os"
	"sync/atomic"
	"time"
)

func create(name string, size int64) (*os.File, error) {
	f, err := os.CreateTemp("", name)
	if err != nil {
		return nil, err
	}
	if err = os.Remove(f.Name()); err == nil {
		err = f.Truncate(size)
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// HostBytes returns no limit: these mappings are backed by a disk.
func HostBytes() int64 { return math.MaxInt64 }

// Discard does nothing: there is no portable way to punch a hole in a file, so
// pages stay until it is closed.
func Discard([]byte) {}

// sleepWhileSet polls, ever more slowly so that an idle device stays cheap.
func sleepWhileSet(word *atomic.Uint32, timeout time.Duration) {
	const first, slowest = 20 * time.Microsecond, 10 * time.Millisecond
	start := time.Now()
	for slept := time.Duration(0); word.Load() != 0 && slept < timeout; slept = time.Since(start) {
		time.Sleep(min(first+slept/8, slowest))
	}
}

func wake(*atomic.Uint32) {}
