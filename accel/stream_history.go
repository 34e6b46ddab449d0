package accel

import (
	"github.com/accelkit/accelkit/accel/driver"
)

// recentCommands is how many of a stream's commands a fatal error or a timeout recalls.
const recentCommands = 16

// entry is a queued command in a stream's history, which holds those that have
// not ended and the last few that have. Marks are left out.
type entry struct {
	opLabel
	seq  uint64 // of its last command, if it is a graph
	kind driver.Kind
}

func (s *Stream) addToHistory(e entry) {
	// A failure is reported before its command is reached, so in this order of
	// loads the failed command is not forgotten before it has been explained.
	reached := s.timeline.reached.Load()
	if f := s.timeline.failure.Load(); f != nil && !f.explained() {
		reached = min(reached, f.seq-1)
	}
	for s.history.Len() > recentCommands && s.history.At(recentCommands).seq <= reached {
		s.history.Pop()
	}
	s.history.Push(e)
}

// historyAround returns the stream's history, with each graph spelled out, from the
// last few commands before from up to the first few after.
func (s *Stream) historyAround(from uint64) (before, rest []entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := 0; i < s.history.Len() && len(rest) < maxInFlight; i++ {
		for e := range s.history.At(i).commands() {
			if e.seq < from {
				before = append(before[max(0, len(before)-recentCommands):], e)
			} else {
				rest = append(rest, e)
			}
		}
	}
	return before, rest
}

func (s *Stream) unfinished() []entry {
	_, rest := s.historyAround(s.timeline.reached.Load() + 1)
	return rest
}
