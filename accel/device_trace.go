package accel

import (
	"fmt"
	"time"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/internal/trace"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/job/place"
)

// traceInterval is how far a trace's file may be behind its devices.
const traceInterval = 100 * time.Millisecond

// openTrace returns nil if there is to be no trace.
func (o *options) openTrace() (*trace.File, error) {
	path := o.trace
	if path == "" {
		return nil, nil
	}
	// Variables that make no sense are for package job to complain of.
	if job, err := place.FromEnv(); err == nil && job.Size > 1 {
		path = trace.ForRank(path, job.Rank)
	}
	f, err := trace.Open(path)
	if err != nil {
		return nil, status.Errorf(status.System, "cannot write the trace (ACCEL_TRACE or WithTrace): %w", err)
	}
	return f, nil
}

// startTrace adds the device to f, and keeps that current even if nobody waits for a stream.
func (d *Device) startTrace(f *trace.File) {
	d.trace = f.Device(fmt.Sprintf("%s (%s, pid %d)", d.info.ID, d.info.Name, d.pid))
	go func() {
		ticker := time.NewTicker(traceInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				d.inner.Poll()
				d.logTraceError(f.Flush())
			case <-d.ctx.Done():
				return
			}
		}
	}()
}

// endTrace adds what has ended, and where each stream stood, and closes the trace.
func (d *Device) endTrace(why *status.Error) {
	d.inner.Watch() // unlike Poll, it does not leave the reports to a goroutine that has begun on them
	d.inner.Unwatch()
	for _, s := range d.liveStreams() {
		s.timeline.traceUnfinished()
	}
	if why.Code != status.InvalidUsage { // which is Close
		d.trace.Failed(why)
	}
	d.logTraceError(d.trace.Close())
}

func (d *Device) logTraceError(err error) {
	if err != nil {
		d.log.Warn("the trace ends here", "error", err)
	}
}

// traceLocked returns what to submit in place of s.command, whose last number is
// s.seq. Commands that only order others are traced if they come Timed already.
func (s *Stream) traceLocked(op opLabel) []driver.Command {
	cmd := &s.command[0]
	switch cmd.Kind {
	case driver.Replay: // which cannot be timed
		g := op.subject.(*Graph)
		for i, e := range g.entries {
			s.expectTraced(s.seq-uint64(len(g.entries))+e.seq, &e.opLabel, &g.commands[i])
		}
		return g.commands
	case driver.Mark, driver.Wait, driver.Hold:
	default:
		cmd.Timed = true
	}
	if cmd.Timed {
		s.expectTraced(s.seq, &op, cmd)
	}
	return s.command[:]
}

func (s *Stream) expectTraced(seq uint64, op *opLabel, cmd *driver.Command) {
	what := timing{seq: seq, traced: trace.Command{Name: op.name, Site: op.site, Bytes: op.bytes, Number: int64(op.number)}}
	what.awaited, _ = op.subject.(*Event)
	switch groups, size := cmd.Launch.Groups, cmd.Launch.GroupSize; {
	case what.awaited != nil:
		what.traced.Name, what.traced.Number = "wait", 0
	case cmd.Kind == driver.Mark:
		what.traced = trace.Command{Name: "record", Site: op.site, Out: s.track.Arrow(seq)}
	case cmd.Kind == driver.Copy:
		what.traced.Bytes = cmd.Dst.Size // one chunk, if the call was staged
	case cmd.Kind == driver.RunKernel:
		what.traced.Threads = int64(groups.X * groups.Y * groups.Z * size.X * size.Y * size.Z)
	}
	s.timeline.expect(what)
}

// traceEnded is called under t.mu.
func (t *timeline) traceEnded(what *timing, ran driver.Interval) {
	track := t.stream.track
	if t.stopTraced {
		return
	}
	if f := t.failure.Load(); f != nil && f.seq <= what.seq {
		track.Stopped(&what.traced, status.From(f.reported).Reason())
		t.stopTraced = true // the rest are skipped
		return
	}
	track.Ran(&what.traced, ran)
	if e := what.awaited; e != nil && e.traced && e.position.ended() {
		if source := e.position.stream.track; source.SameFile(track) {
			track.Resumed(what.traced.Site, source.Arrow(e.position.seq), e.endTime)
		}
	}
}

// traceUnfinished names the command that the stream was in when its device ended.
func (t *timeline) traceUnfinished() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := 0; i < t.timings.Len() && !t.stopTraced; i++ {
		if what := t.timings.At(i); what.event == nil {
			t.stream.track.Stopped(&what.traced, "not finished when the device failed or was closed")
			t.stopTraced = true
		}
	}
	t.stopTraced = true
}
