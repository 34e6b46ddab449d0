package accel

import (
	"context"
	"iter"
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// maxGraphCommands bounds a graph, far above a model's forward pass.
const maxGraphCommands = 1 << 16

// Graph is a sequence of commands, checked once, that a stream replays as one.
// The buffers and modules that it uses cannot be freed until it is closed.
type Graph struct {
	self     ref
	entries  []entry // numbered from 1
	mayBlock bool
	// collectives has the communicator of each collective in it.
	collectives []*Comm

	// The recording stream's lock guards these until Capture returns.
	commands []driver.Command // kept afterwards only for a trace, which submits them itself
	retained map[ref]struct{}
	kept     map[any]struct{} // what keeps its buffers from counting as dropped
}

// Capture returns the graph of what record queues on the stream that it is given,
// and runs none of it. Launches, fills, collectives, and copies within the device can be
// recorded, with their arguments as they are now. That stream cannot be waited
// for or used with events or slices, and is closed when record returns.
func (d *Device) Capture(record func(s *Stream) error) (*Graph, error) {
	op := newOp("capture")
	if d == nil || record == nil {
		return nil, op.invalid("the device or the function is nil")
	}
	g := &Graph{self: newRef(d, 0), retained: map[ref]struct{}{}, kept: map[any]struct{}{}}
	s := &Stream{dev: d, name: "the stream that recorded a graph", capture: g}
	s.timeline.stream = s
	made := false
	defer func() {
		if !made {
			g.dropRefs()
		}
	}()
	if err := s.recordWith(record); err != nil {
		return nil, err
	}
	h, err := controlNoContext(d, op, func(ctx context.Context) (driver.Handle, error) {
		if len(g.commands) == 0 {
			return 0, nil
		}
		return d.inner.NewGraph(ctx, g.commands)
	})
	if err != nil {
		return nil, err
	}
	g.self.handle, made = h, true
	var timed []driver.Command
	if d.trace != nil {
		timed = slices.Clone(g.commands) // the driver keeps the originals
		for i := range timed {
			timed[i].Timed = true
		}
	}
	g.commands = timed
	return g, nil
}

func (s *Stream) recordWith(record func(*Stream) error) error {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.closed = true
	}()
	return record(s)
}

func errCapturing(what string) error {
	return status.Errorf(status.InvalidUsage, "a stream that records a graph cannot be %s", what)
}

func (g *Graph) add(op opLabel, cmd *driver.Command) error {
	if len(g.commands) == maxGraphCommands {
		return status.Errorf(status.InvalidUsage, "a graph holds at most %d commands", maxGraphCommands)
	}
	g.commands = append(g.commands, driver.Command{})
	g.commands[len(g.commands)-1].Set(cmd)
	g.entries = append(g.entries, entry{opLabel: op, seq: uint64(len(g.commands)), kind: cmd.Kind})
	g.mayBlock = g.mayBlock || mayBlock(cmd.Kind)
	return nil
}

func (g *Graph) retain(r ref) bool {
	if _, held := g.retained[r]; held {
		return true
	}
	if !r.retainForGraph() {
		return false
	}
	g.retained[r] = struct{}{}
	return true
}

func (g *Graph) keep(l *lease, m *hostMapping) { g.kept[l], g.kept[m] = struct{}{}, struct{}{} }

func (g *Graph) dropRefs() {
	for r := range g.retained {
		r.dropGraphRef(g.self.uses)
	}
	g.retained, g.kept = nil, nil
}

// Device returns the graph's device.
func (g *Graph) Device() *Device { return g.self.dev }

// Len returns the number of commands in the graph.
func (g *Graph) Len() int { return len(g.entries) }

// Replay queues a graph's commands. A failure in one names the line that recorded it.
func (s *Stream) Replay(g *Graph) error {
	op := newOp("replay")
	if err := s.check(op); err != nil {
		return err
	}
	if g == nil || g.self.resource == nil {
		return s.dev.wrap(op, invalid("the graph is nil"))
	}
	if len(g.collectives) > 0 {
		return s.replayInOrder(op, g)
	}
	return s.replay(op, g)
}

func (s *Stream) replay(op opLabel, g *Graph) error {
	op.subject = g
	return s.queue(op, func(cmd *driver.Command) error {
		switch {
		case s.capture != nil:
			return errCapturing("given another graph")
		case g.Device() != s.dev:
			return errOtherDevice("the graph", g.Device(), s)
		case !g.self.useAt(position{s, s.seq + op.length()}):
			return status.Errorf(status.InvalidUsage, "the graph is closed")
		}
		if cmd.Kind, cmd.Graph = driver.Replay, g.self.handle; len(g.entries) == 0 {
			cmd.Kind = driver.Mark
		}
		return nil
	})
}

// Close releases the graph once its queued replays have ended, and does not wait
// for that. Its buffers and modules may be freed at once.
func (g *Graph) Close() error {
	if g == nil || g.self.resource == nil {
		return nil
	}
	if retired, _ := g.self.retire(); retired { // no graph holds a graph
		g.dropRefs()
		g.self.release(nil)
	}
	return nil
}

// length is how many of its stream's numbers a call takes up.
func (op *opLabel) length() uint64 {
	if g, ok := op.subject.(*Graph); ok {
		return uint64(max(1, len(g.entries)))
	}
	return 1
}

// commands yields the entry, or for a replay the graph's, numbered as on the stream.
func (e entry) commands() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		g, ok := e.subject.(*Graph)
		if !ok {
			yield(e)
			return
		}
		for _, inner := range g.entries {
			inner.seq += e.seq - uint64(len(g.entries))
			if !yield(inner) {
				return
			}
		}
	}
}
