package strict

import (
	"errors"
	"fmt"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// Symmetric memory is accessed by other devices' streams too. Such a command is exported by its own
// device and imported by the tracker of the memory's owner, which checks its accesses like any others.

// MarkSymmetric says that an allocation is symmetric.
func (t *Tracker) MarkSymmetric(h driver.Handle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m := t.memories[h]; m != nil {
		m.symmetric = true
	}
}

// MarkSymmetric says that the stream has been given a command on symmetric memory.
func (s *Stream) MarkSymmetric() {
	s.tracker.mu.Lock()
	defer s.tracker.mu.Unlock()
	s.markSymmetricLocked()
}

func (s *Stream) markSymmetricLocked() {
	s.usesSymmetric = true
	s.tracker.inVectorClocks[s] = struct{}{}
}

// SymmetricAccess is one access to symmetric memory.
type SymmetricAccess struct {
	Span driver.Span
	Kind Kind
	// MustBeWritten is set if it depends on what the memory held.
	MustBeWritten bool
}

// CheckSymmetric checks and records an access to symmetric memory, which the running command did not
// declare when it was submitted.
func (c *Command) CheckSymmetric(access SymmetricAccess) error {
	t := c.stream.tracker
	t.mu.Lock()
	m := t.memories[access.Span.Memory]
	t.mu.Unlock()
	if m == nil {
		return nil
	}
	if s := access.Span; s.Offset < 0 || s.Size < 0 || s.Size > m.size-s.Offset {
		return errors.New("the access lies outside its allocation")
	}
	return c.access(m, access.Span, access.Kind, access.MustBeWritten)
}

// RemoteCommand describes a running command to another device's tracker.
type RemoteCommand struct {
	ID     StreamID `json:"Actor"`
	Seq    uint64
	Stream string
	Call   status.Call
}

// Export describes the command for [Tracker.Import].
func (c *Command) Export() RemoteCommand {
	return RemoteCommand{c.stream.id, c.seq, fmt.Sprintf("%.200s", c.stream), c.op}
}

// Import returns a shadow for another device's command, which comes after a vector clock. device names
// that device in messages. Only CheckSymmetric may be called on the result.
func (t *Tracker) Import(v RemoteCommand, device string, after VectorClock) *Command {
	s := &Stream{tracker: t, id: v.ID, remoteName: v.Stream + " of " + device}
	return &Command{stream: s, seq: v.Seq, op: v.Call, vectorClock: after}
}
