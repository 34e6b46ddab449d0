package accel

import (
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
)

// blockages finds the queued work that cannot end until the program does something more. It
// remembers what it has found of each stream, so it is good for one moment only.
type blockages map[*stream]*blockage

type blockage struct {
	unchecked []entry // the stream's commands that may block, oldest first
	first     uint64  // the number of the first that needs the program, or 0
}

// needsProgram reports whether p comes after a command that may be waiting for the program.
func (b blockages) needsProgram(p position) bool {
	if p.ended() {
		return false
	}
	found := b[p.stream]
	if found == nil {
		found = &blockage{unchecked: p.stream.blockingCommands()}
		b[p.stream] = found
	}
	for found.first == 0 && len(found.unchecked) > 0 && found.unchecked[0].seq <= p.seq {
		e := found.unchecked[0]
		found.unchecked = found.unchecked[1:]
		if b.waitsForProgram(p.stream, &e) {
			found.first = e.seq
		}
	}
	return found.first != 0 && found.first <= p.seq
}

func (b blockages) waitsForProgram(s *stream, e *entry) bool {
	switch {
	case e.awaited != nil:
		return b.needsProgram(e.awaited.position)
	case e.kind == driver.Hold:
		return e.seq > s.resumed.Load()
	case e.graph != nil:
		return slices.ContainsFunc(e.graph.entries, func(inner entry) bool {
			return mayBlock(inner.kind) && b.waitsForProgram(s, &inner)
		})
	case e.kind == driver.WaitSignal || e.comm == nil:
		return true // nothing says who is to send the signal
	}
	// A collective needs the program if one of the program's ranks has yet to queue it.
	number := e.number
	if number == 0 { // in a graph
		number = e.comm.number.Load()
	}
	return slices.ContainsFunc(e.comm.group.others(e.comm), func(other *commRank) bool {
		return e.comm.group.pointToPoint.Load() || other.number.Load() < number
	})
}

// blockingCommands returns the unfinished commands that may wait for other work. A replay
// counts as one, with the number of its first command.
func (s *stream) blockingCommands() (found []entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	reached := s.timeline.reached.Load()
	for i := range s.history.Len() {
		if e := *s.history.At(i); e.seq > reached && (mayBlock(e.kind) || e.graph != nil && e.graph.mayBlock) {
			e.seq -= e.length() - 1
			found = append(found, e)
		}
	}
	return found
}
