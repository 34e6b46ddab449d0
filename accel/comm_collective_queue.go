package accel

import (
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/compose"
)

// checkOn refuses a communicator that cannot take work on s.
func (comm *Comm) checkOn(c call, s *Stream) error {
	if err := s.check(c); err != nil {
		return err
	}
	if err := comm.check(c); err != nil {
		return err
	}
	if comm.dev != s.dev {
		return s.dev.wrap(c, errOtherDevice("the communicator", comm.dev, s))
	}
	if comm.peerFault.Load() != nil {
		// That abort goes on in the background. Work that overtook it could end
		// on what the lost rank had sent, and look like a success.
		if err := comm.abortInDriver(c); err != nil {
			return err
		}
	}
	return s.dev.wrap(c, comm.usable())
}

// run is the way of every collective to a stream.
func (comm *Comm) run(c call, s *Stream, o *operation) error {
	if err := comm.checkOn(c, s); err != nil {
		return err
	}
	if err := o.check(s, comm); err != nil {
		return s.dev.wrap(c, err)
	}
	composed := !o.symmetric && (o.inPlaceAllToAll || !compose.Native(&comm.dev.native, o.kind, o.elem, o.op))
	if composed {
		if err := comm.composer.prepare(c, comm.dev, o); err != nil {
			return s.dev.wrap(c, err)
		}
	}
	if o.kind == driver.Exchange {
		comm.group.paired.Store(true)
	}
	c.subject = comm
	build := func(cmd *driver.Command) error {
		if err := o.build(s, comm, c.number, cmd); err != nil || !composed {
			return err
		}
		return comm.composer.expand(c, s, comm, o, cmd)
	}
	c.bytes = o.bytes()

	if g := s.capture; g != nil {
		return s.queue(c, func(cmd *driver.Command) error {
			err := build(cmd)
			if err == nil {
				g.collectives = append(g.collectives, comm)
			}
			return err
		})
	}
	comm.order.Lock()
	defer comm.order.Unlock()
	if err := comm.follow(c, s); err != nil {
		return err
	}
	c.number = comm.number.Load() + 1
	var after clock
	end, err := s.enqueue(noContext, c, func(cmd *driver.Command) error {
		err := build(cmd)
		if err == nil {
			s.endsIn, after = comm, s.after
		}
		return err
	})
	if end.stream != nil {
		comm.queued(Event{point: point{s, end.seq + 1}, after: after})
	}
	return err
}

// markCollectiveLocked is called before each command. It puts a Mark after a run of one
// communicator's operations, so that one on another stream need wait for nothing later.
func (s *Stream) markCollectiveLocked(next *call) {
	if s.endsIn != nil && (next.number == 0 || next.subject != s.endsIn) {
		s.endsIn = nil
		s.markLocked()
	}
}

// follow makes s wait for the communicator's latest operation. The caller holds comm.order.
func (comm *Comm) follow(c call, s *Stream) error {
	last := comm.last.point
	if last.stream == nil || last.stream == s {
		return nil
	}
	last.stream.markThrough(last.seq)
	return s.waitFor(c, new(comm.last))
}

// queued counts an operation, which ends at a Mark that is queued or is its stream's next command.
func (comm *Comm) queued(end Event) {
	comm.last = end
	comm.number.Add(1)
	comm.abortIfAlone()
}

// replayInOrder queues a graph that has collectives, in its turn on their communicators.
func (s *Stream) replayInOrder(c call, g *Graph) error {
	var comms []*Comm
	for _, comm := range g.collectives {
		if !slices.Contains(comms, comm) {
			comms = append(comms, comm)
		}
	}
	slices.SortFunc(comms, func(a, b *Comm) int { return int(a.handle - b.handle) }) // one order for taking locks
	for _, comm := range comms {
		if err := comm.checkOn(c, s); err != nil {
			return err
		}
		comm.order.Lock()
		defer comm.order.Unlock()
		if err := comm.follow(c, s); err != nil {
			return err
		}
	}
	if err := s.replay(c, g); err != nil {
		return err
	}
	end, after, err := s.mark(c) // unlike a traced fence, it never waits for ranks that are yet to be queued
	if err != nil {
		return err
	}
	for _, comm := range g.collectives {
		comm.queued(Event{point: end, after: after})
	}
	return nil
}

// buffers calls f for each buffer of the operation.
func (o *operation) buffers(f func(*view)) {
	for _, v := range [...]*view{o.dst, o.src} {
		if v != nil {
			f(v)
		}
	}
	for _, t := range o.transfers {
		f(t.buffer)
	}
}

func (o *operation) bytes() (largest int64) {
	o.buffers(func(v *view) { largest = max(largest, v.size) })
	return largest
}

// build fills in the operation's command, as if the driver could run it.
func (o *operation) build(s *Stream, comm *Comm, number uint64, cmd *driver.Command) (err error) {
	if !s.use(comm.self) {
		return errCommClosed()
	}
	cmd.Kind = driver.RunCollective
	cmd.Collective = driver.Collective{Comm: comm.handle, Number: number, Kind: o.kind, Type: o.elem, Op: o.op, Root: o.root}
	if o.symmetric {
		cmd.Kind, cmd.Remote.Comm, cmd.Collective = driver.SymmetricBarrier, comm.handle, driver.Collective{}
	}
	span := func(v *view, role string) (span driver.Span) {
		if v != nil && err == nil {
			span, err = s.span(v, role)
		}
		return span
	}
	cmd.Dst, cmd.Src = span(o.dst, dstRole), span(o.src, srcRole)
	for _, row := range o.counts {
		for _, count := range row {
			cmd.Collective.Counts = append(cmd.Collective.Counts, int64(count))
		}
	}
	for _, t := range o.transfers {
		cmd.Collective.Transfers = append(cmd.Collective.Transfers,
			driver.Transfer{Receive: t.receive, Peer: t.peer, Type: t.buffer.elem, Buffer: span(t.buffer, "a transfer's buffer")})
	}
	return err
}
