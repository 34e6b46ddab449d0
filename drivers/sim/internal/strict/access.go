package strict

import (
	"fmt"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// This file checks the accesses that a command makes as a whole, and words the errors.

// AccessAll declares that the command reads or writes every byte of its uses, as
// a copy or a collective does. It returns InvalidUsage if that races with another
// stream, or reads memory that has never been written.
func (c *Command) AccessAll() error {
	// The reads go first, or an operation in place would mark its own input as written.
	for _, kind := range [...]Kind{Read, Write} {
		for i := range c.uses {
			u := &c.uses[i] // not a copy, since other streams change its link
			if u.Writes != (kind == Write) {
				continue
			}
			if err := c.access(u.memory, u.Span, kind, kind == Read); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Command) access(m *memory, span driver.Span, kind Kind, mustBeWritten bool) error {
	a := Access{wholeCommand, kind}
	var ends [2]uint64
	for at, end := span.Offset, span.Offset+span.Size; at < end; {
		number, lo := at/pageBytes, int(at%pageBytes)
		hi := int(min(pageBytes, end-number*pageBytes))
		bytes := rangeOf(lo, hi, ends[:0])
		if found := m.access(c, a, number, &bytes, mustBeWritten); found != nil {
			where := fmt.Sprintf("byte %d of %d", found.offset-span.Offset, span.Size)
			if err := c.streamRace(m, a, where, found); err != nil {
				return err
			}
			err := status.Errorf(status.InvalidUsage, "%s reads memory that was never written: %s", c.op, where)
			err.Advice = "A new buffer is undefined: fill or write it first, or read only the part that has been written."
			return err
		}
		at += int64(hi - lo)
	}
	return nil
}

// streamRace returns the error for a conflict if another stream is to blame, and otherwise nil.
func (c *Command) streamRace(m *memory, a Access, where string, found *conflict) error {
	other, theirs := found.other, found.access
	if other == nil {
		// The memory may be unwritten only because the command that writes it is still to run.
		c.stream.tracker.mu.Lock()
		other = c.earlierUser(&use{Use: Use{Span: driver.Span{Offset: found.offset, Size: 1}}, memory: m}, true)
		c.stream.tracker.mu.Unlock()
		theirs = Access{wholeCommand, Write}
	}
	if other == nil || other == c {
		return nil
	}
	if c.stream.remoteName != "" || other.stream.remoteName != "" {
		err := status.Errorf(status.InvalidUsage, "race between ranks: %s %s, and %s it, with no signal or barrier to order them",
			c.describe(a), where, other.describe(theirs))
		err.Advice = "Have the rank that should go first send a signal that the other waits for, or put a SymmetricBarrier between them."
		return err
	}
	err := status.Errorf(status.InvalidUsage, "race between streams: %s %s, and %s it, with no event, Sync or Read to order them",
		c.describe(a), where, other.describe(theirs))
	err.Advice = "Record an event on the stream that should go first, and make the other wait for it."
	return err
}

func (c *Command) describe(a Access) string {
	if a.Line == wholeCommand {
		return fmt.Sprintf("%s on %s %s", c.op, c.stream, a.Kind)
	}
	return fmt.Sprintf("%s on %s, at %s, %s", c.op, c.stream, c.Lines[a.Line], a.Kind)
}
