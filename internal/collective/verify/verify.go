// Package verify proves a collective schedule right, or says where it is wrong,
// without running it. A [Program] goes in and a [Finding] comes out.
//
// Every wait names one post, so the tasks form one partial order that all
// interleavings share. If it has no cycle, nothing deadlocks. If it orders every
// pair of conflicting accesses, all interleavings compute the same thing, and
// one symbolic run, over ranges and not bytes, shows what that is. Repeated
// rounds are proved once: see rounds.go.
package verify

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// Verdict is the first thing that is wrong with a program, in the order below.
type Verdict uint8

// The zero Verdict is none of these, so that nothing passes by default.
const (
	Malformed    Verdict = iota + 1 // not a schedule at all
	Unmatched                       // a post or send with no partner, or sizes that differ
	Bounds                          // an access outside its buffer
	Deadlock                        // some lane cannot finish
	Race                            // conflicting accesses that nothing orders
	WrongResult                     // a missing, doubled or misplaced contribution
	OrderDiffers                    // ranks group the same sum differently
	OK
)

var verdictNames = []string{"none", "malformed", "unmatched", "bounds", "deadlock", "race", "wrong-result", "order-differs", "ok"}

func (v Verdict) String() string { return verdictNames[v] }

// MarshalText implements encoding.TextMarshaler.
func (v Verdict) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// Finding is a verdict with its reasons.
type Finding struct {
	Verdict Verdict
	// Detail is one line for a person to follow.
	Detail string
	// Tasks are those at fault. For a deadlock they are the waits of the cycle.
	Tasks []Ref
	// Ranks are those left with a wrong result. There may then be no task to blame.
	Ranks []int
}

// fault returns a finding with a formatted detail.
func fault(v Verdict, tasks []Ref, format string, args ...any) *Finding {
	return &Finding{Verdict: v, Detail: fmt.Sprintf(format, args...), Tasks: tasks}
}

// Ref names a task by its indices in Program.Plans, and one of its rounds.
type Ref struct {
	Rank, Lane, Task int
	Round            int64
}

// Placement is how Input and Output lie in memory.
type Placement uint8

// In place, the smaller of a rank's two buffers is its own share of the larger.
const (
	OutOfPlace Placement = iota
	InPlace
)

func (p Placement) String() string {
	if p == InPlace {
		return "in place"
	}
	return "out of place"
}

// Program is every rank's plan, with what they must achieve.
type Program struct {
	// Operation must be one that schedule.New accepts. Or its Kind is 0, which
	// requires no result, and gives each buffer Count elements.
	Operation schedule.Operation
	Plans     []schedule.Plan
	// Placements lists those in which the program must be right.
	Placements []Placement

	// The rest is for programs that were lowered from another language.

	// AnyRoot gives every rank both buffers, and accepts a result that is right for some root.
	AnyRoot bool
	// InputWritable lets tasks use Input as working space.
	InputWritable bool
	// WaitsMayDangle makes a wait for a post that does not exist a Deadlock, and not Unmatched.
	WaitsMayDangle bool
	// Backpressure reports whether a wait is only for flow control. Such a wait can deadlock, but does not
	// order memory accesses.
	Backpressure func(Ref) bool
	// Notation names tasks and memory as that language does.
	Notation Notation
}

func (p *Program) task(r Ref) *schedule.Task { return &p.Plans[r.Rank].Lanes[r.Lane].Tasks[r.Task] }

// Options adjust a check.
type Options struct {
	// SkipRaces omits the race check. The result is then that of one interleaving.
	SkipRaces bool
}

// Check proves a program. Its error, always an [ErrLimit], means that there is no verdict.
func Check(p *Program, o Options) (Finding, error) {
	f, err := check(p, o)
	if err != nil {
		return Finding{}, err
	}
	return *f, nil
}

func check(p *Program, o Options) (*Finding, error) {
	if size := p.size(1); size > MaxSize {
		return nil, tooLarge(size)
	}
	if f := p.checkShape(); f != nil {
		return f, nil
	}
	w := match(p)
	if f := w.checkMatched(); f != nil {
		return f, nil
	}
	layouts := make([]*layout, len(p.Placements))
	for i, placement := range p.Placements {
		layouts[i] = newLayout(p, placement)
		if f := layouts[i].checkBounds(); f != nil {
			return f.under(placement), nil
		}
	}

	g := newGraph(w, foldedRounds)
	if f := g.checkProgress(); f != nil {
		return f, nil
	}
	f, err := prove(g, layouts, o)
	if !errors.Is(err, errIrregular) {
		return f, err
	}
	if p.size(allRounds) > MaxSize {
		return nil, fmt.Errorf("%w: the rounds depend on each other, and are too many to prove one by one", ErrLimit)
	}
	return prove(newGraph(w, allRounds), layouts, o)
}

// prove checks the layouts concurrently, and returns the first verdict that applies in any of them.
func prove(g *graph, layouts []*layout, o Options) (*Finding, error) {
	g.indexWaits()
	findings, errs := make([]*Finding, len(layouts)), make([]error, len(layouts))
	var proofs sync.WaitGroup
	for i, l := range layouts {
		proofs.Go(func() { findings[i], errs[i] = proveLayout(g, l, o) })
	}
	proofs.Wait()
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}

	first := &Finding{Verdict: OK, Detail: g.summary()}
	for i, f := range findings {
		if f != nil && f.Verdict < first.Verdict {
			first = f.under(layouts[i].placement)
		}
	}
	if o.SkipRaces && first.Verdict == OK {
		first.Detail += "; races not checked"
	}
	return first, nil
}

func proveLayout(g *graph, l *layout, o Options) (*Finding, error) {
	m := newMemory(g, l)
	if g.folded && !m.roundsIndependent() {
		return nil, errIrregular
	}
	if !o.SkipRaces {
		if f, err := m.checkRaces(); f != nil || err != nil {
			return f, err
		}
	}
	return m.checkResult()
}

// under prefixes the detail with the placement in which it was found.
func (f *Finding) under(p Placement) *Finding {
	f.Detail = p.String() + ": " + f.Detail
	return f
}

// summary says what an OK verdict covers.
func (g *graph) summary() string {
	rounds := int64(1)
	for _, l := range g.lanes {
		rounds = max(rounds, l.Rounds)
	}
	placements := make([]string, len(g.p.Placements))
	for i, placement := range g.p.Placements {
		placements[i] = placement.String()
	}
	return fmt.Sprintf("%s; %s in %s", strings.Join(placements, " and "), plural(int64(len(g.posts)), "task"), plural(rounds, "round"))
}
