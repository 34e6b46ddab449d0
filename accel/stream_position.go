package accel

import "github.com/accelkit/accelkit/accel/driver"

// position is the end of one command in a stream. A stream numbers its commands from 1.
type position struct {
	stream *stream
	seq    uint64
}

// ended reports whether the driver has reported that the stream got this far.
func (p position) ended() bool { return p.stream.timeline.reached.Load() >= p.seq }

func (p position) event() driver.Event { return driver.Event{Stream: p.stream.handle, Seq: p.seq} }
