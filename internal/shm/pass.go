package shm

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// ErrNoFile means that a message came without its file, as when the receiver
// has run out of descriptors. The message has been read, so the socket stays usable.
var ErrNoFile = errors.New("no descriptor came with the message (too many open files?)")

// Send passes a file over a stream socket, with a message that is not empty.
func Send(conn *net.UnixConn, message []byte, f *os.File) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	// Unlike Fd, this keeps the number from being closed and reused meanwhile.
	closed := raw.Control(func(fd uintptr) { _, _, err = conn.WriteMsgUnix(message, unix.UnixRights(int(fd)), nil) })
	return cmp.Or(closed, err)
}

// Receive fills message and returns the file that [Send] passed with it.
func Receive(conn *net.UnixConn, message []byte) (*os.File, error) {
	control := make([]byte, unix.CmsgSpace(4))
	n, controlLen, _, _, err := conn.ReadMsgUnix(message, control)
	if err != nil {
		return nil, err
	}
	f := passedFile(control[:controlLen])
	if _, err := io.ReadFull(conn, message[n:]); err != nil {
		_ = f.Close() // harmless on nil
		return nil, err
	}
	if f == nil {
		return nil, ErrNoFile
	}
	return f, nil
}

func passedFile(control []byte) *os.File {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil || len(messages) == 0 {
		return nil
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil || len(fds) == 0 {
		return nil
	}
	for _, extra := range fds[1:] {
		_ = unix.Close(extra)
	}
	return os.NewFile(uintptr(fds[0]), "shared memory")
}
