package msccl

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/schedule"
	"github.com/accelkit/accelkit/internal/collective/verify"
)

// A block becomes a lane and a chunk a byte. Each step becomes, as far as it
// needs them: a wait for its dependency, a wait for its data, a wait for room in
// its connection, one copy or reduce, and a post.
//
// Every send gets a buffer of its own, beyond the sender's scratch, from which the
// receiver reads. That models unlimited buffering, so the waits for room
// decide only whether the program deadlocks, and never what it computes.

// role is why a task is there.
type role uint8

const (
	waitsForBlock role = iota
	waitsForData
	waitsForRoom
	movesData
	posts
)

// origin is the step that a task comes from.
type origin struct {
	step int
	role role
}

// stepID identifies a step.
type stepID struct{ rank, block, step int }

type connectionID struct{ from, to, channel int }

// connection is a FIFO: its nth send meets its nth receive.
type connection struct {
	sends, receives []stepID
	buffers         []int64 // where each send's data lies
}

// lowering turns an algo into a program. It is also that program's verify.Notation.
type lowering struct {
	*algo
	buffering   int
	connections map[connectionID]*connection
	// signalling lists, by rank and block, the steps that others can depend on.
	signalling [][][]int
	awaited    map[stepID]bool

	program *verify.Program
	origins [][][]origin // by rank, block and task
}

func lower(a *algo, buffering int) *lowering {
	l := &lowering{algo: a, buffering: buffering, connections: map[connectionID]*connection{}, awaited: map[stepID]bool{}}
	count := a.chunks
	if a.hasShares() {
		count /= int64(len(a.gpus))
	}
	l.program = &verify.Program{
		Operation:  schedule.Operation{Kind: a.kind, Type: driver.Uint8, Op: driver.Sum, Count: count},
		Plans:      make([]schedule.Plan, len(a.gpus)),
		Placements: a.placements,
		AnyRoot:    true, InputWritable: true, WaitsMayDangle: true,
		Backpressure: func(r verify.Ref) bool { return l.origin(r).role == waitsForRoom },
		Notation:     l,
	}
	l.signalling, l.origins = make([][][]int, len(a.gpus)), make([][][]origin, len(a.gpus))
	for rank := range a.gpus {
		l.indexRank(rank)
	}
	l.eachBlock(l.lowerBlock)
	l.eachBlock(l.dropUnawaitedPosts)
	return l
}

func (l *lowering) eachBlock(do func(rank int, b *block)) {
	for rank, g := range l.gpus {
		for i := range g.blocks {
			do(rank, &g.blocks[i])
		}
	}
}

func (l *lowering) connection(from, to, channel int) *connection {
	id := connectionID{from, to, channel}
	if l.connections[id] == nil {
		l.connections[id] = &connection{}
	}
	return l.connections[id]
}

// indexRank records a rank's sends, receives and signals, and gives each send its buffer.
func (l *lowering) indexRank(rank int) {
	g := &l.gpus[rank]
	plan := schedule.Plan{Stride: 1, Scratch: g.declared[schedule.Scratch], SkipsFinalWait: true, Lanes: make([]schedule.Lane, len(g.blocks))}
	l.signalling[rank], l.origins[rank] = make([][]int, len(g.blocks)), make([][]origin, len(g.blocks))
	for _, b := range g.blocks {
		for i, s := range b.steps {
			if s.op.sends {
				c := l.connection(rank, b.send, b.channel)
				c.sends, c.buffers = append(c.sends, stepID{rank, b.id, i}), append(c.buffers, plan.Scratch)
				plan.Scratch += s.count
			}
			if s.op.receives {
				c := l.connection(b.recv, rank, b.channel)
				c.receives = append(c.receives, stepID{rank, b.id, i})
			}
			if s.signals {
				l.signalling[rank][b.id] = append(l.signalling[rank][b.id], i)
			}
		}
	}
	l.program.Plans[rank] = plan
}

func (l *lowering) lowerBlock(rank int, b *block) {
	lane := schedule.Lane{ID: b.id, Rounds: 1}
	var origins []origin
	var sent, received int
	for i, s := range b.steps {
		add := func(r role, t schedule.Task) {
			lane.Tasks, origins = append(lane.Tasks, t), append(origins, origin{i, r})
		}
		move := schedule.Task{Kind: schedule.Copy, Size: s.count, Extent: s.count}

		if s.depBlock != none {
			signalling := l.signalling[rank][s.depBlock]
			var awaited []stepID
			if n, _ := slices.BinarySearch(signalling, s.depStep); n < len(signalling) {
				awaited = []stepID{{rank, s.depBlock, signalling[n]}}
			}
			add(waitsForBlock, l.waitFor(awaited, 0))
		}
		if s.op.readsDst {
			move.Src = append(move.Src, s.dst)
		}
		if s.op.readsSrc {
			move.Src = append(move.Src, s.src)
		}
		if s.op.receives {
			c := l.connection(b.recv, rank, b.channel)
			add(waitsForData, l.waitFor(c.sends, received))
			data := schedule.Place{Rank: b.recv, Buffer: schedule.Scratch}
			if received < len(c.buffers) {
				data.Offset = c.buffers[received]
			}
			move.Src = append(move.Src, data)
			received++
		}
		if s.op.writesDst {
			move.Dst = append(move.Dst, s.dst)
		}
		if s.op.sends {
			c := l.connection(rank, b.send, b.channel)
			if sent >= l.buffering {
				add(waitsForRoom, l.waitFor(c.receives, sent-l.buffering))
			}
			move.Dst = append(move.Dst, schedule.Place{Rank: rank, Buffer: schedule.Scratch, Offset: c.buffers[sent]})
			sent++
		}
		if len(move.Src) > 1 {
			move.Kind = schedule.Reduce
		}
		if s.count > 0 {
			add(movesData, move)
		}
		add(posts, schedule.Task{Kind: schedule.Post, Signal: i + 1})
	}
	l.program.Plans[rank].Lanes[b.id], l.origins[rank][b.id] = lane, origins
}

// waitFor returns a wait for steps[n]. If there is no such step, nothing will ever signal the wait.
func (l *lowering) waitFor(steps []stepID, n int) schedule.Task {
	if n >= len(steps) {
		return schedule.Task{Kind: schedule.Wait}
	}
	p := steps[n]
	l.awaited[p] = true
	return schedule.Task{Kind: schedule.Wait, Rank: p.rank, Lane: p.block, Signal: p.step + 1}
}

func (l *lowering) dropUnawaitedPosts(rank int, b *block) {
	lane, origins := &l.program.Plans[rank].Lanes[b.id], l.origins[rank][b.id]
	kept := 0
	for i, o := range origins {
		if o.role != posts || l.awaited[stepID{rank, b.id, o.step}] {
			lane.Tasks[kept], origins[kept] = lane.Tasks[i], o
			kept++
		}
	}
	lane.Tasks, l.origins[rank][b.id] = lane.Tasks[:kept], origins[:kept]
}

func (l *lowering) origin(r verify.Ref) origin { return l.origins[r.Rank][r.Lane][r.Task] }

func (l *lowering) step(p stepID) *step { return &l.gpus[p.rank].blocks[p.block].steps[p.step] }

// tasks returns the tasks of some steps.
func (l *lowering) tasks(steps ...stepID) []verify.Ref {
	var refs []verify.Ref
	for _, p := range steps {
		origins := l.origins[p.rank][p.block]
		i, _ := slices.BinarySearchFunc(origins, p.step, func(o origin, step int) int { return cmp.Compare(o.step, step) })
		for ; i < len(origins) && origins[i].step == p.step; i++ {
			refs = append(refs, verify.Ref{Rank: p.rank, Lane: p.block, Task: i})
		}
	}
	return refs
}

func (l *lowering) name(p stepID) string {
	s := l.step(p)
	return fmt.Sprintf("%s step %d (%s)", l.Lane(p.rank, p.block), s.s, s.op.name)
}

// Lane implements verify.Notation.
func (l *lowering) Lane(rank, i int) string { return fmt.Sprintf("rank %d block %d", rank, i) }

// Task implements verify.Notation.
func (l *lowering) Task(r verify.Ref) string {
	o, b := l.origin(r), &l.gpus[r.Rank].blocks[r.Lane]
	p := stepID{r.Rank, r.Lane, o.step}
	switch s := l.step(p); o.role {
	case waitsForBlock:
		return fmt.Sprintf("%s, waiting for step %d of block %d", l.name(p), s.depStep, s.depBlock)
	case waitsForData:
		return fmt.Sprintf("%s, waiting for data from rank %d", l.name(p), b.recv)
	case waitsForRoom:
		return fmt.Sprintf("%s, waiting for room to send to rank %d", l.name(p), b.send)
	default:
		return l.name(p)
	}
}

// Label implements verify.Notation.
func (l *lowering) Label(r verify.Ref) string {
	s := l.step(stepID{r.Rank, r.Lane, l.origin(r).step})
	return fmt.Sprintf("%d %s", s.s, s.op.name)
}

// Range implements verify.Notation.
func (l *lowering) Range(from schedule.Place, size int64) string {
	if size == 1 {
		return fmt.Sprintf("r%d.%s[%d]", from.Rank, bufferNames[from.Buffer], from.Offset)
	}
	return fmt.Sprintf("r%d.%s[%d:%d]", from.Rank, bufferNames[from.Buffer], from.Offset, from.Offset+size)
}
