package cgen

import (
	"slices"
	"strings"

	"github.com/accelkit/accelkit/internal/compiler/ir"
)

// hoistGroupChecks returns what prints the body of a kernel that has no loop or barrier, given what prints it plainly.
//
// A runtime for a CPU makes a loop of a group's threads along X, and a check keeps it from
// using vectors there. So the body is treated as that of a countedLoop: indexes that are
// linear in the thread's place are checked for the whole row, and a copy runs without them.
func (e *emitter) hoistGroupChecks(source *ir.Func, plain func(*function)) func(*function) {
	place := &ir.Var{Name: "x", Index: len(source.Vars), T: ir.Int}
	indexes, expanded := linearInThread(source, place)
	if len(indexes) == 0 {
		return plain
	}
	// Inlined early, the copy would get its thread's place from before the barrier below, through memory.
	unchecked := e.names.global("unchecked", source.Name)
	e.printFunc(source, "static __attribute__((noinline)) int "+unchecked, func(f *function) {
		f.proven = map[*ir.Index]bool{}
		for _, index := range indexes {
			f.proven[index] = true
		}
		plain(f)
	})
	return func(f *function) {
		args := append([]string{"t"}, f.vars[:len(source.Params)]...)
		f.vars = append(f.vars, "0")
		var inRange []string
		for _, index := range expanded {
			inRange = append(inRange, f.staysInRange(index, place, "AK_GROUP_SIZE(x)"))
		}
		slices.Sort(inRange)
		f.printAt(source.Pos, "if (%s) {", strings.Join(slices.Compact(inRange), "\n\t&& "))
		if !slices.ContainsFunc(expanded, variesByRow) {
			// This gives each copy a loop of its own. The compiler would leave the choice inside one.
			f.printf("barrier(CLK_LOCAL_MEM_FENCE);")
		}
		f.printf("return %s(%s);\n}", unchecked, strings.Join(args, ", "))
		plain(f)
	}
}

// variesByRow reports whether e depends on a thread's place along Y or Z.
func variesByRow(e *ir.Index) (varies bool) {
	ir.WalkExpr(e, func(e ir.Expr) bool {
		if c, ok := e.(*ir.Coord); ok && (c.Kind == ir.Local || c.Kind == ir.Global) {
			varies = true
		}
		return !varies
	})
	return varies
}

// maxExpansion is the most nodes that a variable may stand for, since each definition can double the one before.
const maxExpansion = 32

// linearInThread returns the indexes of slices in f that are linear in a thread's place along X
// within its group. It also returns each as an expression of place and the parameters alone.
func linearInThread(f *ir.Func, place *ir.Var) (indexes, expanded []*ir.Index) {
	assigned := map[*ir.Var]bool{}
	ir.WalkStmts(f.Body, func(s ir.Stmt) bool {
		if assign, ok := s.(*ir.Assign); ok {
			assigned[ir.Assigned(assign.Target)] = true
		}
		return true
	})
	row := countedLoop{counter: place, written: map[*ir.Var]bool{}}
	for i, v := range f.Vars {
		row.written[v] = assigned[v] || i >= len(f.Params)
	}
	definitions := map[*ir.Var]ir.Expr{}
	expand := ir.Rewriter{OnExpr: func(e ir.Expr) ir.Expr {
		switch e := e.(type) {
		case *ir.Var:
			if definition := definitions[e]; definition != nil {
				return definition
			}
		case *ir.Coord:
			if *e == (ir.Coord{Kind: ir.Local}) {
				return place
			} else if *e == (ir.Coord{Kind: ir.Global}) {
				first := &ir.Binary{T: ir.Int, Op: ir.Mul, X: &ir.Coord{Kind: ir.Group}, Y: &ir.Coord{Kind: ir.GroupSize}}
				return &ir.Binary{T: ir.Int, Op: ir.Add, X: first, Y: place}
			}
		}
		return e
	}}
	ir.WalkStmts(f.Body, func(s ir.Stmt) bool {
		for _, operand := range ir.Operands(s) {
			ir.WalkExpr(operand, func(e ir.Expr) bool {
				if index, ok := e.(*ir.Index); ok && index.X.Type().Kind == ir.SliceKind && size(index) <= maxExpansion {
					if whole := expand.Expr(index).(*ir.Index); row.degree(whole.X) == 0 && row.degree(whole.Index) <= 1 {
						indexes, expanded = append(indexes, index), append(expanded, whole)
					}
				}
				return true
			})
		}
		if declare, ok := s.(*ir.Declare); ok && !assigned[declare.Var] {
			if value := expand.Expr(declare.Value); size(value) <= maxExpansion && row.degree(value) <= 1 {
				definitions[declare.Var] = value
			}
		}
		return true
	})
	return indexes, expanded
}

// size counts the nodes of e, up to one more than maxExpansion.
func size(e ir.Expr) (n int) {
	ir.WalkExpr(e, func(ir.Expr) bool {
		n++
		return n <= maxExpansion
	})
	return n
}
