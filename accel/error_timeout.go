package accel

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/collective/ranks"
)

// waitError returns the error for a wait on the stream that ended early. A timeout says
// what the stream is doing.
func (s *stream) waitError(op opLabel, err error) error {
	d := s.dev
	if failed := d.Err(); failed != nil {
		return failed
	}
	e := d.annotate(op, err)
	if unfinished := s.unfinished(); e.Code == status.Timeout && len(unfinished) > 0 {
		e.Text += "; " + s.name + " is " + explainWait(unfinished)
	}
	return d.withDiagnostics(e, s)
}

// explainWait returns a clause that names the unfinished commands that a stream may be in.
func explainWait(unfinished []entry) string {
	for _, en := range unfinished {
		if comm := en.comm; comm != nil {
			own := slices.DeleteFunc(slices.Clone(unfinished), func(x entry) bool { return x.comm != comm })
			if clause := comm.explainWait(own); clause != "" {
				return clause
			}
			break
		}
	}
	// Progress shows only at Marks, so some of these may have ended. A kernel is the
	// likeliest not to have.
	first, last := unfinished[0].statusCall(), unfinished[len(unfinished)-1].statusCall()
	switch launch := slices.IndexFunc(unfinished, func(e entry) bool { return e.kind == driver.RunKernel }); {
	case len(unfinished) == 1:
		return fmt.Sprintf("in %v", first)
	case len(unfinished) == 2:
		return fmt.Sprintf("in %v or %v", first, last)
	case launch > 0:
		return fmt.Sprintf("in %v or one of the %d commands after it, such as %v", first, len(unfinished)-1, unfinished[launch].statusCall())
	}
	return fmt.Sprintf("in %v or one of the %d commands after it", first, len(unfinished)-1)
}

// waitingQueryTimeout bounds how long a timeout's error is delayed to ask the driver
// what a communicator waits for.
const waitingQueryTimeout = 250 * time.Millisecond

// explainWait is given the communicator's unfinished commands on a stream, and returns
// a clause such as "waiting in all-reduce #7, as rank 0 of 4; missing: 2", or "".
func (comm *commRank) explainWait(unfinished []entry) string {
	d := comm.dev
	ctx, cancel := context.WithTimeout(d.ctx, waitingQueryTimeout)
	defer cancel()
	var waiting driver.Waiting
	_ = comm.withHandle(func(h driver.Handle) (err error) { // with no answer, the timeout just says less
		waiting, err = d.inner.Waiting(ctx, h)
		return err
	})

	state := "waiting in"
	at := slices.IndexFunc(unfinished, func(e entry) bool { return e.number == waiting.Number })
	if waiting.Number == 0 || at < 0 {
		// Progress shows only at Marks, so this is only the earliest operation that it may be in.
		state, at = "at or near", 0
	}
	first := unfinished[at]
	if first.number == 0 && len(waiting.Missing) == 0 {
		return ""
	}
	clause := fmt.Sprintf("%s %v, as rank %d of %d", state, first.statusCall(), comm.rank, comm.size)
	if waiting.Number != 0 && waiting.Number < first.number {
		clause = fmt.Sprintf("waiting to begin %v, as rank %d of %d, until operation #%d ends on another stream",
			first.statusCall(), comm.rank, comm.size, waiting.Number)
	}

	missing := waiting.Missing
	if number := cmp.Or(waiting.Number, first.number); len(missing) == 0 && !comm.group.pointToPoint.Load() {
		for _, other := range comm.group.others(comm) {
			if other.number.Load() < number {
				missing = append(missing, other.rank)
			}
		}
		slices.Sort(missing)
	}
	if len(missing) > 0 {
		clause += "; missing: " + ranks.List(missing)
	}
	return clause
}
