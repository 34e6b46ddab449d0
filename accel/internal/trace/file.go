// Package trace writes what devices ran as a timeline that Perfetto opens.
//
// The format is the JSON array of Chrome's trace events, one a line. A [File]
// shows each device as a process and each stream as one of its threads. It is
// whole JSON after every flush, and Perfetto also opens one that is cut anywhere.
package trace

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/accelkit/accelkit/internal/atomicfile"
)

const (
	// backlogBytes is how much may wait for the next flush before [Track.FlushIfFull] writes it.
	backlogBytes = 256 << 10
	// trailer ends the file. Each flush writes over it, and then writes it again.
	trailer = "\n]\n"
)

// File is a trace. Everyone in the process who opens its path shares it.
type File struct {
	origin int64        // Unix nanoseconds of the timeline's 0
	lastID atomic.Int64 // of processes and threads, which Perfetto numbers together

	mu      sync.Mutex
	backlog []byte
	full    atomic.Bool

	// writeMu is locked before mu, and guards the rest.
	writeMu sync.Mutex
	path    string
	file    *os.File // nil while there are no users
	users   int
	size    int64 // without the trailer
	spare   []byte
	broken  bool
}

// files has every trace that the process has opened. Entries stay after Close, so that a
// device that is opened again adds to its trace.
var files sync.Map // absolute path to *File

// ForRank returns the path of one rank's trace: trace.rank3.json for trace.json.
func ForRank(path string, rank int) string { return tagged(path, fmt.Sprint("rank", rank)) }

func tagged(path, tag string) string {
	ext := filepath.Ext(path)
	return strings.TrimSuffix(path, ext) + "." + tag + ext
}

// Open starts the trace at path, or goes on with the one that this process has
// written there. If another process is writing it, the name gains this one's pid.
func Open(path string) (*File, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// Counting from midnight lines up the ranks of a job, and keeps times small enough for a float64 to resolve nanoseconds.
	known, _ := files.LoadOrStore(path, &File{path: path, origin: time.Now().Truncate(24 * time.Hour).UnixNano()})
	f := known.(*File)
	f.writeMu.Lock()
	defer f.writeMu.Unlock()
	if f.users == 0 {
		if err = f.open(); errors.Is(err, unix.EWOULDBLOCK) {
			f.path, f.size = tagged(path, fmt.Sprint("pid", os.Getpid())), 0
			err = f.open()
		}
		if err != nil {
			return nil, err
		}
	}
	f.users++
	return f, nil
}

func (f *File) open() (err error) {
	// Without O_NONBLOCK, opening a device might wait.
	if f.file, err = os.OpenFile(f.path, os.O_RDWR|os.O_CREATE|unix.O_NONBLOCK, 0o666); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_ = f.closeFile()
		}
	}()
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", f.path)
	}
	// A file system that has no locks does without.
	if err := unix.Flock(int(f.file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return fmt.Errorf("another process is writing %s: %w", f.path, err)
	}
	f.broken = false
	if f.size > 0 && info.Size() == f.size+int64(len(trailer)) {
		return nil
	}
	header := fmt.Appendf(nil, "[\n"+`{"ph":"M","name":"clock","args":{"zero":%q}}`, time.Unix(0, f.origin).UTC().Format(time.RFC3339))
	if err := atomicfile.Overwrite(f.file, append(header, trailer...)); err != nil {
		return err
	}
	f.size = int64(len(header))
	return nil
}

func (f *File) closeFile() error {
	// A child that has forked and not yet started its program would keep the lock past Close.
	_ = unix.Flock(int(f.file.Fd()), unix.LOCK_UN)
	err := f.file.Close()
	f.file = nil
	return err
}

// Close flushes the trace, and ends one Open's use of it.
func (f *File) Close() error {
	f.writeMu.Lock()
	defer f.writeMu.Unlock()
	err := f.flush()
	if f.users--; f.users == 0 {
		err = errors.Join(err, f.closeFile())
		f.mu.Lock()
		f.backlog, f.spare = nil, nil
		f.mu.Unlock()
	}
	return err
}

// Flush writes the events so far. A write that fails is reported once: the file
// keeps what it had, and later events are dropped.
func (f *File) Flush() error {
	f.writeMu.Lock()
	defer f.writeMu.Unlock()
	return f.flush()
}

func (f *File) flush() error {
	f.mu.Lock()
	f.backlog, f.spare = f.spare[:0], f.backlog
	f.full.Store(false)
	f.mu.Unlock()
	if len(f.spare) == 0 || f.broken || f.file == nil {
		return nil
	}
	return f.write(f.spare)
}

func (f *File) write(events []byte) error {
	_, err := f.file.WriteAt(append(events, trailer...), f.size)
	if err == nil {
		f.size += int64(len(events))
		return nil
	}
	f.broken = true
	// The trailer goes back into room that the file still has. Perfetto opens the file without it too.
	_, _ = f.file.WriteAt([]byte(trailer), f.size)
	_ = f.file.Truncate(f.size + int64(len(trailer)))
	return err
}

// add appends events, each of which begins with a comma and a line break.
func (f *File) add(events []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.backlog = append(f.backlog, events...); len(f.backlog) >= backlogBytes {
		f.full.Store(true)
	}
}

// since returns a Unix time in nanoseconds as a time on the timeline, which has none before 0.
func (f *File) since(unixNanos int64) int64 { return max(unixNanos, f.origin) - f.origin }
