package plugin

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/plugin/pb"
	"github.com/accelkit/accelkit/internal/shm"
)

// lifeline is the program's end of a socket pair. It carries file descriptors
// to the plugin, which exits when it closes.
type lifeline struct {
	conn     *net.UnixConn
	sendLock chan struct{} // a lock that a context can give up on
	sent     uint64
}

// newLifeline returns the program's end and the plugin's.
func newLifeline() (*lifeline, *os.File, error) {
	// The lock keeps a child from inheriting these; not every system has SOCK_CLOEXEC.
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	theirs := os.NewFile(uintptr(fds[1]), "lifeline")
	conn, err := adoptSocket(fds[0])
	if err != nil {
		_ = theirs.Close()
		return nil, nil, err
	}
	return &lifeline{conn: conn, sendLock: make(chan struct{}, 1)}, theirs, nil
}

func adoptSocket(fd int) (*net.UnixConn, error) {
	f := os.NewFile(uintptr(fd), "lifeline")
	defer f.Close() //nolint:errcheck // The connection has its own descriptor.
	conn, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	if unix, ok := conn.(*net.UnixConn); ok {
		return unix, nil
	}
	return nil, errors.Join(errors.New("it is not a Unix socket"), conn.Close())
}

// send passes a file to the plugin, and returns what names it in a call.
func (l *lifeline) send(ctx context.Context, f *os.File) (*pb.File, error) {
	select {
	case l.sendLock <- struct{}{}:
		defer func() { <-l.sendLock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	// The socket fills only if the plugin is frozen.
	const recheck = 50 * time.Millisecond
	l.sent++
	for ctx.Err() == nil {
		_ = l.conn.SetWriteDeadline(time.Now().Add(recheck)) // if it is closed, Send says so
		if err := shm.Send(l.conn, binary.LittleEndian.AppendUint64(nil, l.sent), f); !errors.Is(err, os.ErrDeadlineExceeded) {
			return &pb.File{Token: l.sent}, err
		}
	}
	return nil, ctx.Err()
}

// fileReceiver is the plugin's end of the lifeline. It keeps each file until the call that names it comes.
type fileReceiver struct {
	socketDir string

	mu    sync.Mutex
	slots map[uint64]chan *os.File // nil arrives for a file that could not be received
}

// receiveFiles receives files until the program is gone, and then calls orphaned and exits.
// Pdeathsig would not do: it follows the thread that started us, not the process.
func receiveFiles(socketDir string, orphaned func()) (*fileReceiver, error) {
	conn, err := adoptSocket(lifelineFD)
	if err != nil {
		return nil, err
	}
	in := &fileReceiver{socketDir: socketDir, slots: map[uint64]chan *os.File{}}
	go func() {
		for message := make([]byte, 8); ; {
			f, err := shm.Receive(conn, message)
			if err != nil && !errors.Is(err, shm.ErrNoFile) {
				orphaned()
				in.exit(0)
			}
			in.slot(binary.LittleEndian.Uint64(message)) <- f
		}
	}()
	return in, nil
}

// exit leaves no file behind, and no child if we lead our process group, as the program arranges.
func (in *fileReceiver) exit(code int) {
	_ = os.RemoveAll(in.socketDir) // nobody is left to tell
	if code == 0 {
		_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL)
	}
	os.Exit(code)
}

func (in *fileReceiver) slot(token uint64) chan *os.File {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.slots[token] == nil {
		in.slots[token] = make(chan *os.File, 1)
	}
	return in.slots[token]
}

func (in *fileReceiver) forget(token uint64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	delete(in.slots, token)
}

// take returns the file that a call names, which the caller closes. It was sent
// before the call, and is taken even if that is cancelled, or it would stay open.
func (in *fileReceiver) take(file *pb.File) (*os.File, error) {
	defer in.forget(file.GetToken())
	f := <-in.slot(file.GetToken())
	if f == nil {
		return nil, status.Errorf(status.System, "the plugin could not receive shared memory: %w", shm.ErrNoFile)
	}
	return f, nil
}
