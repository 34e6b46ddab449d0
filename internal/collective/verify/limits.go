package verify

import (
	"errors"
	"fmt"

	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// ErrLimit is wrapped by the error for a program that is too large to check.
var ErrLimit = errors.New("past a limit")

const (
	// MaxSize bounds the tasks and operands in one round of all plans. A check at
	// the limit takes some 2 GiB.
	MaxSize = 1 << 23

	// The bounds below are far above what any real schedule of that size needs.
	// They stop a small program that is built to fragment its memory.
	maxVisits    = 1 << 28 // of ranges and terms
	maxKept      = 1 << 24 // ranges, terms and pending order queries
	maxSweepWork = 1 << 28 // events, over all sweeps
)

// sizeOver returns the number of tasks and operands in a plan, counting at most the given number of rounds.
func sizeOver(plan schedule.Plan, rounds int64) int64 {
	var total int64
	for _, lane := range plan.Lanes {
		size := int64(1)
		for i := range lane.Tasks {
			size += int64(1 + len(lane.Tasks[i].Src) + len(lane.Tasks[i].Dst))
		}
		total += size * max(1, min(lane.Rounds, rounds, MaxSize+1))
	}
	return total
}

func (p *Program) size(rounds int64) int64 {
	var total int64
	for _, plan := range p.Plans {
		total += sizeOver(plan, rounds)
	}
	return total
}

func tooLarge(size int64) error {
	return fmt.Errorf("%w: the schedule has %d tasks and operands or more, and %d can be checked", ErrLimit, size, MaxSize)
}

// budget counts the work and memory that a proof has used, against maxVisits and maxKept.
type budget struct{ visits, kept int }

func (b *budget) check() error {
	if b.visits > maxVisits || b.kept > maxKept {
		return fmt.Errorf("%w: the schedule cuts its buffers into too many pieces (over %d kept or %d visited)", ErrLimit, maxKept, maxVisits)
	}
	return nil
}
