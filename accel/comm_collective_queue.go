package accel

import (
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/compose"
)

// checkOn refuses a communicator that cannot take work on s.
func (comm *Comm) checkOn(op opLabel, s *Stream) error {
	if err := s.check(op); err != nil {
		return err
	}
	if err := comm.check(op); err != nil {
		return err
	}
	if comm.dev != s.dev {
		return s.dev.wrap(op, errOtherDevice("the communicator", comm.dev, s))
	}
	if comm.peerFault.Load() != nil {
		// That abort goes on in the background. Work that overtook it could end
		// on what the lost rank had sent, and look like a success.
		if err := comm.abortInDriver(op); err != nil {
			return err
		}
	}
	return s.dev.wrap(op, comm.usable())
}

// run is the way of every collective to a stream.
func (comm *Comm) run(op opLabel, s *Stream, coll *collective) error {
	if err := comm.checkOn(op, s); err != nil {
		return err
	}
	if err := coll.check(s, comm); err != nil {
		return s.dev.wrap(op, err)
	}
	composed := !coll.symmetric && (coll.inPlaceAllToAll || !compose.Native(&comm.dev.native, coll.kind, coll.elem, coll.operator))
	if composed {
		if err := comm.composer.prepare(op, comm.dev, coll); err != nil {
			return s.dev.wrap(op, err)
		}
	}
	if coll.kind == driver.Exchange {
		comm.group.pointToPoint.Store(true)
	}
	op.subject = comm
	build := func(cmd *driver.Command) error {
		if err := coll.build(s, comm, op.number, cmd); err != nil || !composed {
			return err
		}
		return comm.composer.expand(op, s, comm, coll, cmd)
	}
	op.bytes = coll.bytes()

	if g := s.capture; g != nil {
		return s.queue(op, func(cmd *driver.Command) error {
			err := build(cmd)
			if err == nil {
				g.collectives = append(g.collectives, comm)
			}
			return err
		})
	}
	comm.orderMu.Lock()
	defer comm.orderMu.Unlock()
	if err := comm.waitForLast(op, s); err != nil {
		return err
	}
	op.number = comm.number.Load() + 1
	var after vectorClock
	end, err := s.enqueue(noContext, op, func(cmd *driver.Command) error {
		err := build(cmd)
		if err == nil {
			s.trailingComm, after = comm, s.after
		}
		return err
	})
	if end.stream != nil {
		comm.setLast(Event{position: position{s, end.seq + 1}, after: after})
	}
	return err
}

// markCollectiveLocked is called before each command. It puts a Mark after a run of one
// communicator's operations, so that one on another stream need wait for nothing later.
func (s *Stream) markCollectiveLocked(next *opLabel) {
	if s.trailingComm != nil && (next.number == 0 || next.subject != s.trailingComm) {
		s.trailingComm = nil
		s.markLocked()
	}
}

// waitForLast makes s wait for the communicator's latest operation. The caller holds comm.order.
func (comm *Comm) waitForLast(op opLabel, s *Stream) error {
	last := comm.last.position
	if last.stream == nil || last.stream == s {
		return nil
	}
	last.stream.markThrough(last.seq)
	return s.waitFor(op, new(comm.last))
}

// setLast counts an operation, which ends at a Mark that is queued or is its stream's next command.
func (comm *Comm) setLast(end Event) {
	comm.last = end
	comm.number.Add(1)
	comm.abortIfPeerLeft()
}

// replayInOrder queues a graph that has collectives, in its turn on their communicators.
func (s *Stream) replayInOrder(op opLabel, g *Graph) error {
	var comms []*Comm
	for _, comm := range g.collectives {
		if !slices.Contains(comms, comm) {
			comms = append(comms, comm)
		}
	}
	slices.SortFunc(comms, func(a, b *Comm) int { return int(a.handle - b.handle) }) // one order for taking locks
	for _, comm := range comms {
		if err := comm.checkOn(op, s); err != nil {
			return err
		}
		comm.orderMu.Lock()
		defer comm.orderMu.Unlock()
		if err := comm.waitForLast(op, s); err != nil {
			return err
		}
	}
	if err := s.replay(op, g); err != nil {
		return err
	}
	end, after, err := s.mark(op) // unlike a traced fence, it never waits for ranks that are yet to be queued
	if err != nil {
		return err
	}
	for _, comm := range g.collectives {
		comm.setLast(Event{position: end, after: after})
	}
	return nil
}

// buffers calls f for each buffer of the operation.
func (coll *collective) buffers(f func(*view)) {
	for _, v := range [...]*view{coll.dst, coll.src} {
		if v != nil {
			f(v)
		}
	}
	for _, t := range coll.transfers {
		f(t.buffer)
	}
}

func (coll *collective) bytes() (largest int64) {
	coll.buffers(func(v *view) { largest = max(largest, v.size) })
	return largest
}

// build fills in the operation's command, as if the driver could run it.
func (coll *collective) build(s *Stream, comm *Comm, number uint64, cmd *driver.Command) (err error) {
	if !s.use(comm.self) {
		return errCommClosed()
	}
	cmd.Kind = driver.RunCollective
	cmd.Collective = driver.Collective{Comm: comm.handle, Number: number, Kind: coll.kind, Type: coll.elem, Op: coll.operator, Root: coll.root}
	if coll.symmetric {
		cmd.Kind, cmd.Remote.Comm, cmd.Collective = driver.SymmetricBarrier, comm.handle, driver.Collective{}
	}
	span := func(v *view, role string) (span driver.Span) {
		if v != nil && err == nil {
			span, err = s.span(v, role)
		}
		return span
	}
	cmd.Dst, cmd.Src = span(coll.dst, dstRole), span(coll.src, srcRole)
	for _, row := range coll.counts {
		for _, count := range row {
			cmd.Collective.Counts = append(cmd.Collective.Counts, int64(count))
		}
	}
	for _, t := range coll.transfers {
		cmd.Collective.Transfers = append(cmd.Collective.Transfers,
			driver.Transfer{Receive: t.receive, Peer: t.peer, Type: t.buffer.elem, Buffer: span(t.buffer, "a transfer's buffer")})
	}
	return err
}
