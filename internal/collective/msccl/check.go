package msccl

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/accelkit/accelkit/internal/collective/schedule"
	"github.com/accelkit/accelkit/internal/collective/verify"
)

// Options adjust a check.
type Options struct {
	verify.Options
	// Buffering is how many sends a connection buffers. 0 takes that from the file's protocol.
	Buffering int
}

// Result is the verdict on a file, and its lowered program.
type Result struct {
	verify.Finding
	// Ranks is 0 if the file does not even say that.
	Ranks int
	// Program is nil if the file is malformed.
	Program *verify.Program
	// Refusals says which runtimes would not load a file that others would, and why.
	Refusals string
}

// Check proves the contents of a file. An error, always a verify.ErrLimit, means that there is no verdict.
func Check(data []byte, o Options) (Result, error) {
	var r reader
	switch err := r.read(data); {
	case errors.Is(err, verify.ErrLimit):
		return Result{}, err
	case err != nil:
		f := verify.Finding{Verdict: verify.Malformed, Detail: err.Error()}
		return Result{Finding: f, Ranks: max(r.ngpus, 0)}, nil //nolint:nilerr // what is wrong with the file is the verdict
	}

	refusals, loadable := refusalsOf(data, &r.algo)
	f, program, err := prove(&r.algo, o)
	if loadable {
		return Result{Finding: f, Ranks: r.ngpus, Program: program, Refusals: refusals}, err
	}
	if err == nil {
		refusals += fmt.Sprintf("; apart from that, it is %v: %s", f.Verdict, f.Detail)
	}
	return Result{Finding: verify.Finding{Verdict: verify.Malformed, Detail: refusals}, Ranks: r.ngpus}, nil
}

// prove returns the verdict on a schedule, and its lowered program.
func prove(a *algo, o Options) (verify.Finding, *verify.Program, error) {
	l := lower(a, cmp.Or(o.Buffering, a.buffering))
	if f := cmp.Or(l.checkConnections(), l.checkDeclared()); f != nil {
		return *f, l.program, nil
	}
	f, err := verify.Check(l.program, o.Options)
	if f.Verdict == verify.Deadlock {
		f.Detail += "; " + l.remedy()
	}
	return f, l.program, err
}

// checkConnections finds sends and receives that do not pair up.
func (l *lowering) checkConnections() *verify.Finding {
	ids := slices.SortedFunc(maps.Keys(l.connections), func(a, b connectionID) int {
		return cmp.Or(a.from-b.from, a.to-b.to, a.channel-b.channel)
	})
	for _, id := range ids {
		c := l.connections[id]
		pairs := min(len(c.sends), len(c.receives))
		if len(c.sends) != len(c.receives) {
			odd := slices.Concat(c.sends[pairs:], c.receives[pairs:])[0]
			return &verify.Finding{Verdict: verify.Unmatched, Tasks: l.tasks(odd), Detail: fmt.Sprintf(
				"%s has no partner: from rank %d to rank %d on channel %d, the sends number %d and the receives %d",
				l.name(odd), id.from, id.to, id.channel, len(c.sends), len(c.receives))}
		}
		for i, send := range c.sends {
			if receive := c.receives[i]; l.step(send).count != l.step(receive).count {
				return &verify.Finding{Verdict: verify.Unmatched, Tasks: l.tasks(send, receive), Detail: fmt.Sprintf(
					"%s sends cnt=%d, but its partner, %s, receives cnt=%d",
					l.name(send), l.step(send).count, l.name(receive), l.step(receive).count)}
			}
		}
	}
	return nil
}

// checkDeclared finds an operand outside the chunks that its GPU declares.
// Package verify knows the buffers' real sizes.
func (l *lowering) checkDeclared() (f *verify.Finding) {
	l.eachBlock(func(rank int, b *block) {
		for i, s := range b.steps {
			check := func(used bool, o schedule.Place, verb string) {
				declared := l.gpus[rank].declared[o.Buffer]
				if f != nil || !used || s.count == 0 || o.Offset >= 0 && o.Offset+s.count <= declared {
					return
				}
				p := stepID{rank, b.id, i}
				f = &verify.Finding{Verdict: verify.Bounds, Tasks: l.tasks(p), Detail: fmt.Sprintf(
					"%s %s %s, but %s_chunks is %d", l.name(p), verb, l.Range(o, s.count), bufferNames[o.Buffer], declared)}
			}
			check(s.op.readsSrc, s.src, "reads")
			check(s.op.writesDst, s.dst, "writes")
		}
	})
	return f
}

// remedy says how much buffering would end a deadlock, if any would.
func (l *lowering) remedy() string {
	deepest := 0
	for _, c := range l.connections {
		deepest = max(deepest, len(c.sends))
	}
	finishes := func(buffering int) bool { return lower(l.algo, buffering).program.Finishes() }
	if deepest <= l.buffering || !finishes(deepest) {
		return "no amount of buffering helps"
	}
	// The answer is usually small, so double from below before the binary search.
	tooFew := l.buffering
	for 2*tooFew < deepest && !finishes(2*tooFew) {
		tooFew *= 2
	}
	least := tooFew + 1 + sort.Search(tooFew-1, func(i int) bool { return finishes(tooFew + 1 + i) })
	return fmt.Sprintf("it needs connections that hold %d sends, and these hold %d", least, l.buffering)
}
