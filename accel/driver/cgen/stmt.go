package cgen

import (
	"fmt"
	"slices"
	"strings"

	"github.com/accelkit/accelkit/internal/compiler/ir"
)

// function prints one function. Its results go out through pointers. Where threads cannot
// trap it returns 0 at its end or AK_FAULTED, and in a looped dialect also the site where it waits.
type function struct {
	*emitter
	source *ir.Func
	locals namer
	vars   []string
	temps  int
	labels int
	frame  *frame
	// jumped is set while printing C that a coroutine jumps over when it resumes.
	jumped bool

	exits map[ir.Stmt]*exit
	// loop is the innermost loop, which C's own break and continue mean.
	loop ir.Stmt
	// target is the left side of the assignment being printed, which the right may repeat.
	target     ir.Expr
	targetText operand
	// proven holds the indexes that were checked before the loop being printed.
	proven map[*ir.Index]bool
	// settled holds the comparisons whose value follows from that.
	settled map[*ir.Binary]bool

	masking maskState
}

// exit is the ways out of a loop or a block.
type exit struct {
	id                 int
	plainContinue      bool
	broken, continuing bool // a goto needs the label
	// These are the masks of threads that have left early, if there is a barrier inside.
	breakMask, continueMask int
}

func (e *emitter) defineFunc(source *ir.Func, isKernel bool) {
	c := cFunc{name: e.names.global("go", source.Name), needs: e.needsOf(source)}
	waits := source.Uses.Barrier != nil
	c.frame = e.printFunc(source, c.name, func(f *function) {
		if e.masked() && waits {
			f.maskedBody()
		} else {
			f.list(source.Body, false)
		}
	})
	if e.looped() && e.addressSpaces && isKernel && !waits && !c.loops && !source.NoBounds {
		c.row = e.defineRowChecks(source)
	}
	e.funcs = append(e.funcs, c)
}

// printFunc prints a C function with the parameters of source, and returns its frame if it has one.
func (e *emitter) printFunc(source *ir.Func, name string, body func(*function)) *frame {
	f := &function{emitter: e, source: source, locals: namer{}, vars: make([]string, len(source.Vars)), exits: map[ir.Stmt]*exit{}}
	params := []string{"ak_thread t"}
	if e.looped() && source.Uses.Barrier != nil {
		f.frame = &frame{name: e.names.global("frame", source.Name)}
		params = append(params, f.frame.name+" *f")
	}
	var copies []string
	assigned := assignedVars(source)
	for _, v := range source.Params {
		switch {
		case f.frame != nil:
			f.frame.params = append(f.frame.params, f.keep(v))
		case e.addressSpaces && v.T.Kind != ir.ScalarKind && assigned[v]:
			// Rusticl 22 would change the caller's struct.
			given := f.locals.local(v.Name + " given")
			params, copies = append(params, e.typeName(v.T)+" "+given), append(copies, fmt.Sprintf("%s = %s;", f.local(v), given))
		default:
			params = append(params, f.local(v))
		}
	}
	for i, t := range source.Results {
		params = append(params, fmt.Sprintf("%s *result%d", e.typeName(t), i))
	}

	e.defineConversions(source)
	e.printf(blank)
	definition := f.reserve()
	e.printAt(source.Pos, "AK_FUNC %s(%s) {", name, strings.Join(params, ", "))
	jump := f.reserve()
	for _, line := range copies {
		f.printf("%s", line)
	}
	body(f)
	if e.masked() || e.looped() && len(source.Results) == 0 {
		e.printf("return 0;")
	}
	e.printf("}")
	if f.frame != nil {
		e.lines[definition].text, e.lines[jump].text = f.frame.finish()
	}
	return f.frame
}

// assignedVars returns the variables that f changes, in whole or in part.
func assignedVars(f *ir.Func) map[*ir.Var]bool {
	assigned := map[*ir.Var]bool{}
	ir.WalkStmts(f.Body, func(s ir.Stmt) bool {
		if assign, ok := s.(*ir.Assign); ok {
			assigned[ir.Assigned(assign.Target)] = true
		}
		return true
	})
	return assigned
}

// reserve holds a line's place, and returns its index.
func (f *function) reserve() int {
	f.lines = append(f.lines, line{})
	return len(f.lines) - 1
}

// capture returns the lines that emit prints, in place of printing them.
func (f *function) capture(emit func()) []line {
	outer := f.lines
	f.lines = nil
	emit()
	inner := f.lines
	f.lines = outer
	return inner
}

// local names a variable of the C function, and returns its declaration.
func (f *function) local(v *ir.Var) string {
	f.vars[v.Index] = f.locals.local(v.Name)
	return f.typeName(v.T) + " " + f.vars[v.Index]
}

// declare returns what to assign a new variable's first value to.
func (f *function) declare(v *ir.Var) string {
	if f.jumped {
		f.keep(v)
		return f.vars[v.Index]
	}
	if f.masking.declared[v] {
		return f.vars[v.Index]
	}
	return f.local(v)
}

// fault returns a use of one of the macros that may fault, as a statement.
func (f *function) fault(macro string, site int, a, b any) string {
	if f.masked() {
		return fmt.Sprintf("%s(%d, %v, %v, %s);", macro, site, a, b, f.leaveAfterFault())
	}
	return fmt.Sprintf("%s(%d, %v, %v);", macro, site, a, b)
}

// list prints statements. waitsAfter says that their scope holds a later wait.
func (f *function) list(stmts []ir.Stmt, waitsAfter bool) {
	lastWait := len(stmts) - 1
	for !waitsAfter && lastWait >= 0 && (f.frame == nil || !ir.Waits(stmts[lastWait])) {
		lastWait--
	}
	outer := f.jumped
	for i, s := range stmts {
		f.jumped = i <= lastWait
		f.stmt(s)
	}
	f.jumped = outer
}

func (f *function) stmt(s ir.Stmt) {
	switch s := s.(type) {
	case *ir.Declare:
		value := f.expr(s.Value)
		f.printAt(s.Pos, "%s = %s;", f.declare(s.Var), value)
	case *ir.Assign:
		f.assign(s)
	case *ir.If:
		f.printAt(s.Pos, "if (%s) {", f.expr(s.Cond))
		f.branches(s)
	case *ir.Loop:
		if l := counted(s); l != nil && !f.source.NoBounds && !ir.Waits(s) {
			f.hoistChecks(s, l)
		} else {
			f.forLoop(s)
		}
	case *ir.Block:
		x := f.enter(s)
		f.printf("{")
		f.list(s.Body, false)
		f.printf("}")
		f.leave(x)
	case *ir.Break:
		if x := f.exits[s.Target]; x.breakMask != 0 && !f.uniformity.Uniform(s) {
			f.maskUntil(s.Pos, x.breakMask)
		} else if s.Target == f.loop {
			f.printAt(s.Pos, "break;")
		} else {
			x.broken = true
			f.printAt(s.Pos, "goto break%d;", x.id)
		}
	case *ir.Continue:
		if x := f.exits[s.Target]; x.continueMask != 0 && !f.uniformity.Uniform(s) {
			f.maskUntil(s.Pos, x.continueMask)
		} else if s.Target == f.loop && x.plainContinue {
			f.printAt(s.Pos, "continue;")
		} else {
			x.continuing = true
			f.printAt(s.Pos, "goto continue%d;", x.id)
		}
	case *ir.Return:
		f.storeResults(s)
		f.leaveFunction(s)
	case *ir.Call:
		f.call(s)
	case *ir.Atomic:
		f.atomic(s)
	case *ir.Barrier:
		if f.looped() {
			f.yield(s.Pos, "barrier")
		} else {
			f.printAt(s.Pos, "__syncthreads();")
		}
	case *ir.Collective:
		f.collective(s)
	case *ir.Panic:
		f.printAt(s.Pos, "%s", f.fault("AK_FAULT", f.site(s.Pos, "panic: "+s.Text, 0), 0, 0))
	default:
		panic(fmt.Sprintf("cgen: no C for the statement %T", s))
	}
}

func (f *function) assign(s *ir.Assign) {
	if e, ok := s.Target.(*ir.Index); ok && tagged(e) {
		x, i := f.element(e)
		f.targetText, f.target = apply("AK_LOAD", x, i), e
		f.printAt(s.Pos, "AK_STORE(%s, %s, %s);", x, i, f.once(s.Value))
	} else {
		f.targetText, f.target = f.expr(s.Target), s.Target
		f.printAt(s.Pos, "%s = %s;", f.targetText, f.expr(s.Value))
	}
	f.target = nil
}

func (f *function) storeResults(s *ir.Return) {
	for i, v := range s.Values {
		f.printAt(s.Pos, "*result%d = %s;", i, f.expr(v))
	}
}

func (f *function) leaveFunction(s *ir.Return) {
	switch {
	case f.masking.returnMask != 0 && !f.uniformity.Uniform(s):
		f.maskUntil(s.Pos, f.masking.returnMask)
	case f.model == trapping:
		f.printf("return;")
	default:
		f.printf("return 0;")
	}
}

// branches prints an if after its first line. A chain stays flat where it can,
// as a long switch would otherwise nest deeper than C compilers allow.
func (f *function) branches(s *ir.If) {
	depth := 1
	for {
		f.list(s.Then, false)
		if len(s.Else) == 0 {
			break
		}
		next, chained := s.Else[0].(*ir.If)
		if !chained || len(s.Else) > 1 {
			f.printf("} else {")
			f.list(s.Else, false)
			break
		}
		var cond operand
		if checks := f.capture(func() { cond = f.expr(next.Cond) }); len(checks) == 0 {
			f.printAt(next.Pos, "} else if (%s) {", cond)
		} else {
			f.printf("} else {")
			f.lines = append(f.lines, checks...)
			f.printAt(next.Pos, "if (%s) {", cond)
			depth++
		}
		s = next
	}
	for range depth {
		f.printf("}")
	}
}

func (f *function) enter(s ir.Stmt) *exit {
	f.labels++
	f.exits[s] = &exit{id: f.labels}
	return f.exits[s]
}

func (f *function) leave(x *exit) {
	if x.broken {
		f.printf("break%d:;", x.id)
	}
}

// forLoop keeps each of a loop's three parts in C's for if it is one line there.
func (f *function) forLoop(s *ir.Loop) {
	x, outer := f.enter(s), f.loop
	f.loop = s
	poll := f.startPolling(s)
	var cond operand
	init := f.capture(func() { f.list(s.Init, f.frame != nil && ir.Waits(s)) })
	checks := f.capture(func() {
		if s.Cond != nil {
			cond = f.expr(s.Cond)
		}
	})
	post := f.capture(func() { f.list(s.Post, false) })

	initText, initFits := clause(s.Init, init)
	if !initFits {
		f.printf("{")
		f.lines = append(f.lines, init...)
	}
	postText, postFits := clause(s.Post, post)
	x.plainContinue = postFits
	if len(checks) == 0 {
		f.printAt(s.Pos, "for (%s; %s; %s) {", initText, cond, postText)
	} else {
		f.printAt(s.Pos, "for (%s; ; %s) {", initText, postText)
		f.lines = append(f.lines, checks...)
		f.printf("if (!%s) break;", cond.tight())
	}
	poll()
	scope := f.reserve()
	f.list(s.Body, false)
	if x.continuing || !postFits {
		// The body gets a scope of its own, so that no goto passes a declaration.
		f.lines[scope].text = "{"
		f.printf("}")
	}
	if x.continuing {
		f.printf("continue%d:;", x.id)
	}
	if !postFits {
		f.lines = append(f.lines, post...)
	}
	f.printf("}")
	if !initFits {
		f.printf("}")
	}
	f.loop = outer
	f.leave(x)
}

// clause returns the text of a loop's Init or Post, if that fits in the head of a for.
func clause(stmts []ir.Stmt, lines []line) (text string, fits bool) {
	if len(lines) != 1 {
		return "", len(lines) == 0
	}
	switch stmts[0].(type) {
	case *ir.Declare, *ir.Assign:
		return strings.TrimSuffix(lines[0].text, ";"), true
	}
	return "", false
}

func (f *function) call(s *ir.Call) {
	callee, args := f.funcs[s.Func.Index], texts(f.exprs(s.Args))
	var results []string
	for _, v := range s.Results {
		if declaration := f.declare(v); declaration != f.vars[v.Index] {
			f.printf("%s;", declaration)
		}
		results = append(results, "&"+f.vars[v.Index])
	}
	if callee.frame != nil {
		f.await(s.Pos, callee, args, results)
		return
	}
	call := fmt.Sprintf("%s(%s)", callee.name, strings.Join(slices.Concat([]string{"t"}, args, results), ", "))
	if f.model == trapping {
		f.printAt(s.Pos, "%s;", call)
	} else {
		f.printAt(s.Pos, "if (%s) %s;", call, f.leaveAfterFault())
	}
}

var (
	atomicNames     = [...]string{ir.AtomicAdd: "add", ir.AtomicMin: "min", ir.AtomicMax: "max", ir.AtomicSwap: "swap"}
	collectiveNames = [...]string{ir.Reduce: "reduce", ir.InclusiveScan: "scan", ir.ExclusiveScan: "exclusive_scan"}
)

func (f *function) atomic(s *ir.Atomic) {
	x, i := f.element(s.Target)
	values := []operand{f.expr(s.Value)}
	words := []string{"compare_and_swap"}
	if s.Op == ir.AtomicCompareAndSwap {
		values = []operand{f.expr(s.Old), values[0]}
	} else {
		words = []string{"atomic", atomicNames[s.Op]}
	}
	update := func(pointer string, space ir.Space) string {
		words := slices.Clone(words)
		if f.addressSpaces {
			words = append(words, spaceNames[space])
		}
		helper := f.library.use(words[0], append(words[1:], f.typeName(s.Target.T))...)
		return fmt.Sprintf("%s(&%s[%s], %s)", helper, member(x, pointer), i, strings.Join(texts(values), ", "))
	}
	var old string
	if tagged(s.Target) {
		old = fmt.Sprintf("%s ? %s : %s", member(x, "shared"), update("q", ir.SharedSpace), update("p", ir.DeviceSpace))
	} else {
		old = update("p", s.Target.X.Type().Space)
	}
	f.printAt(s.Pos, "%s = %s;", f.declare(s.Result), old)
}

func (f *function) collective(s *ir.Collective) {
	t, value := f.typeName(s.Result.T), f.expr(s.Value)
	combine := f.library.use(collectiveNames[s.Kind], helperNames[s.Op], t)
	if !f.looped() {
		f.printAt(s.Pos, "%s = %s(%s);", f.declare(s.Result), combine, value)
		return
	}
	f.printAt(s.Pos, "%s(t, %s);", f.library.use("offer", t), value)
	f.yield(s.Pos, "reduction or scan")
	f.printAt(s.Pos, "%s = %s(t);", f.declare(s.Result), combine)
}
