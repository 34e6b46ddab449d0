package strict

import (
	"errors"
	"fmt"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// Symmetric memory is accessed by other devices' streams too. Their accesses come to
// the owner's tracker as visits, and their order as clocks, which signals and
// collectives carry from one device to another as the commands run.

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
	s.usesSymmetric = true
}

// SymmetricAccess is one access to symmetric memory.
type SymmetricAccess struct {
	Span driver.Span
	Kind Kind
	// MustBeWritten is set if it depends on what the memory held.
	MustBeWritten bool
}

// CheckSymmetric checks an access that the running command did not declare when it was submitted.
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

// RemoteCommand is a running command, as another device's tracker needs to know it.
type RemoteCommand struct {
	Actor  StreamID
	Seq    uint64
	Stream string
	Call   status.Call
}

// Export returns the command's introduction.
func (c *Command) Export() RemoteCommand {
	return RemoteCommand{c.stream.id, c.seq, fmt.Sprintf("%.200s", c.stream), c.op}
}

// Import returns the shadow here of another device's command, which comes after a
// clock. home names that device in messages. The command can only Touch.
func (t *Tracker) Import(v RemoteCommand, device string, after VectorClock) *Command {
	s := &Stream{tracker: t, id: v.Actor, remoteName: v.Stream + " of " + device}
	return &Command{stream: s, seq: v.Seq, op: v.Call, vectorClock: after}
}
