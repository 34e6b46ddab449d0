// Package schedule turns a collective operation into what each rank must do:
// lanes of copy, reduce, post and wait tasks. It is pure arithmetic. The
// simulator executes these plans, and package verify proves them.
//
// An executor runs the lanes of its rank's [Plan] side by side, each as
//
//	for round := range lane.Rounds {
//		for _, task := range lane.Tasks {
//			// A copy or reduce: plan.Bytes(task, round) bytes, at plan.Offset(place, round).
//		}
//	}
//
// and the rank has finished when all its lanes have. In return it can rely on this:
//
//   - No task touches a rank's memory before that rank has begun its plan, or
//     after it has finished (but see [Plan.SkipsFinalWait]). Nothing writes to Input.
//   - A plan is right whether or not each rank works in place, so it does not
//     depend on that, nor on any address. Plans can be cached and shared.
//   - Each element of a reduction is combined in one fixed order, so every rank
//     gets the same bits, run after run.
//   - Offsets and sizes are multiples of the element size.
package schedule

// Plan is one rank's part in an operation.
type Plan struct {
	// Lanes run concurrently. Every operation but Exchange has one, with ID 0.
	Lanes []Lane
	// Stride is how far places in Input and Output move on from one round to the
	// next. All ranks have the same.
	Stride int64
	// Scratch is how many bytes of scratch memory this rank must have.
	Scratch int64
	// SkipsFinalWait is set for a small staged operation that ends without waiting for its readers, so
	// peers may still be reading this rank's scratch when it finishes. The executor must leave that
	// memory alone until every rank has finished: for example by alternating between two scratch
	// areas, if no operation ends before all ranks have begun it.
	SkipsFinalWait bool
}

// Lane is a sequence of tasks, repeated.
type Lane struct {
	// ID is how a Wait names the lane.
	ID int
	// Rounds is at least 1. Lanes that wait for each other have the same.
	Rounds int64
	Tasks  []Task
}

// Kind says what a task does.
type Kind uint8

// The four tasks.
const (
	// Copy writes its one Src to every Dst. A Dst that is the same memory as Src,
	// as happens in place, is left untouched.
	Copy Kind = iota + 1
	// Reduce combines two or more Src from left to right, and writes the result
	// to every Dst. A Dst may be the same memory as any Src, so an executor reads
	// a stretch of all sources before it writes that stretch. Stretches that fit
	// the cache make the whole task one pass over memory.
	Reduce
	// Post announces that the lane has come this far. It never blocks. Any number
	// of waits, at least one, name it.
	Post
	// Wait blocks until one Post has been made in the same round.
	Wait
)

// Task is one step of a lane.
type Task struct {
	Kind Kind
	// Divide marks the Reduce that completes an average: the sum is divided by the
	// number of ranks before it is written. Up to there, Avg is Sum.
	Divide bool

	// Src and Dst are the operands of a Copy or Reduce. Two of them are the same
	// memory or disjoint.
	Src, Dst []Place
	// Size is how many bytes it moves in the first round, and is never 0. Extent
	// is the distance from its first byte to the end of its data, which cuts later
	// rounds short: see [Plan.Bytes].
	Size, Extent int64

	// Signal names a Post within its lane. Signals lie between 1 and [MaxSignal] and
	// rise along the lane, so one counter can stand for all of a lane's posts: Post
	// stores (round, Signal), and Wait waits for at least that.
	Signal int
	// Rank and Lane say whose Post a Wait waits for.
	Rank, Lane int
}

// MaxSignal is the highest Task.Signal.
const MaxSignal = 1<<20 - 1

// Buffer is one of a rank's three pieces of memory.
type Buffer uint8

// Input and Output are the Src and Dst of a driver.Collective's command.
const (
	Input Buffer = iota
	Output
	Scratch
)

// Place is where an operand begins, on any rank.
type Place struct {
	Rank   int
	Buffer Buffer
	// Offset is in bytes, in the first round.
	Offset int64
	// An Exchange has a buffer for each transfer: Input is then Rank's Nth send to
	// Peer, and Output its Nth receive from Peer, counting from 0. Otherwise both are 0.
	Peer, Nth int
}

// Bytes returns how many bytes a Copy or Reduce moves in a round. It may be 0.
func (p *Plan) Bytes(t *Task, round int64) int64 {
	return max(0, min(t.Size, t.Extent-round*p.Stride))
}

// Offset returns where a place is in a round. Scratch stays put.
func (p *Plan) Offset(at Place, round int64) int64 {
	if at.Buffer == Scratch {
		return at.Offset
	}
	return at.Offset + round*p.Stride
}
