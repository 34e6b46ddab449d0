package ir_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/internal/compiler/ir"
)

func TestACopyIsEqualAndSharesOnlyVariables(t *testing.T) {
	body := everyNode(t).Body
	copied := new(ir.Rewriter).Stmts(body)
	assert.Equal(t, body, copied)

	original := map[any]bool{}
	for _, node := range walk(body) {
		original[node] = true
	}
	for _, node := range walk(copied) {
		assert.Equal(t, kind(node) == "Var", original[node], kind(node))
	}
}

func TestJumpsPointAtTheCopiesOfTheirTargets(t *testing.T) {
	// targets gives the position in the walk of what each jump exits.
	targets := func(list []ir.Stmt) (positions []int) {
		position := map[any]int{}
		for i, node := range walk(list) {
			position[node] = i + 1
			switch jump := node.(type) {
			case *ir.Break:
				positions = append(positions, position[jump.Target])
			case *ir.Continue:
				positions = append(positions, position[jump.Target])
			}
		}
		return positions
	}
	body := everyNode(t).Body
	require.Len(t, targets(body), 3)
	assert.NotContains(t, targets(body), 0)
	assert.Equal(t, targets(body), targets(new(ir.Rewriter).Stmts(body)))
}

func TestAJumpOutOfTheListKeepsItsTarget(t *testing.T) {
	loop := compile(t, "for { break }").Body[0].(*ir.Loop)
	var r ir.Rewriter
	r.Stmts([]ir.Stmt{loop}) // the copy of the loop must not be remembered
	assert.Same(t, loop, r.Stmts(loop.Body)[0].(*ir.Break).Target)
}

func TestOnlyAnAssignmentSharesANode(t *testing.T) {
	update := compile(t, "x[0] += 1").Body[0].(*ir.Assign)
	again := &ir.Return{Values: []ir.Expr{update.Target, update.Target}}
	list := new(ir.Rewriter).Stmts([]ir.Stmt{update, again})

	copied, values := list[0].(*ir.Assign), list[1].(*ir.Return).Values
	assert.Same(t, copied.Target, copied.Value.(*ir.Binary).X)
	assert.NotSame(t, copied.Target, values[0])
	assert.NotSame(t, values[0], values[1])
}

func TestOnVarReplacesDeclarationsAndUses(t *testing.T) {
	f := everyNode(t)
	fresh := make([]ir.Var, len(f.Vars))
	r := ir.Rewriter{OnVar: func(v *ir.Var) *ir.Var {
		fresh[v.Index] = *v
		return &fresh[v.Index]
	}}
	copied := r.Stmts(f.Body)
	assert.Equal(t, f.Body, copied)
	for _, node := range walk(copied) {
		if v, ok := node.(*ir.Var); ok {
			assert.Same(t, &fresh[v.Index], v)
		}
	}
}

func TestOnExprWorksFromTheLeavesUp(t *testing.T) {
	constant := func(n uint64) ir.Expr { return &ir.Const{T: ir.Int, Bits: n} }
	add := func(x, y ir.Expr) ir.Expr { return &ir.Binary{T: ir.Int, Op: ir.Add, X: x, Y: y} }
	fold := ir.Rewriter{OnExpr: func(e ir.Expr) ir.Expr {
		if sum, ok := e.(*ir.Binary); ok {
			left := sum.X.(*ir.Const)
			left.Bits += sum.Y.(*ir.Const).Bits
			return left
		}
		return e
	}}
	sum := add(add(constant(1), constant(2)), constant(4))
	assert.Equal(t, constant(7), fold.Expr(sum))
	assert.Equal(t, add(add(constant(1), constant(2)), constant(4)), sum, "the hook changed only copies")
	assert.Nil(t, fold.Expr(nil))
}

func TestOnStmtDropsAndInserts(t *testing.T) {
	r := ir.Rewriter{OnStmt: func(s ir.Stmt) []ir.Stmt {
		switch s.(type) {
		case *ir.Panic:
			return nil
		case *ir.Assign:
			return []ir.Stmt{s, &ir.Barrier{}}
		}
		return []ir.Stmt{s}
	}}
	var kinds []string
	ir.WalkStmts(r.Stmts(compile(t, `if x[0] > 0 { x[0] = 1 } else { panic("") }; return`).Body), func(s ir.Stmt) bool {
		kinds = append(kinds, kind(s))
		return true
	})
	assert.Equal(t, []string{"If", "Assign", "Barrier", "Return"}, kinds)
}
