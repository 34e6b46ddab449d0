package accel

import (
	"fmt"
	"time"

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
