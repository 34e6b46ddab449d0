package ir_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/accelkit/accelkit/internal/compiler/ir"
)

func TestWalkingReachesEveryNode(t *testing.T) {
	count := func(nodes []any) map[any]int {
		visits := map[any]int{}
		for _, node := range nodes {
			visits[node]++
		}
		return visits
	}
	body := everyNode(t).Body
	assert.Equal(t, count(reachable(reflect.ValueOf(body))), count(walk(body)))
}

func TestWalkStmtsGoesInOrderAndPrunes(t *testing.T) {
	body := compile(t, `
	for i := 0; i < 2; i++ {
		if i == 0 { t.Barrier() } else { panic("") }
	}
	helper(x)`, "func helper(x []int32) { x[0] = 1 }").Body
	visited := func(pruned string) (kinds []string) {
		ir.WalkStmts(body, func(s ir.Stmt) bool {
			kinds = append(kinds, kind(s))
			return kind(s) != pruned
		})
		return kinds
	}
	assert.Equal(t, []string{"Loop", "Declare", "If", "Barrier", "Panic", "Assign", "Call"}, visited(""))
	assert.Equal(t, []string{"Loop", "Declare", "If", "Assign", "Call"}, visited("If"))
	assert.Equal(t, []string{"Loop", "Call"}, visited("Loop"))
}

func TestWalkExprGoesInOrderAndPrunes(t *testing.T) {
	value := compile(t, "x[0] = x[1:][t.Index()] + 2").Body[0].(*ir.Assign).Value
	visited := func(pruned string) (kinds []string) {
		ir.WalkExpr(value, func(e ir.Expr) bool {
			kinds = append(kinds, kind(e))
			return kind(e) != pruned
		})
		return kinds
	}
	assert.Equal(t, []string{"Binary", "Index", "Reslice", "Var", "Const", "Coord", "Const"}, visited(""), "the absent bounds are not visited")
	assert.Equal(t, []string{"Binary", "Index", "Const"}, visited("Index"))
}

func TestAssigned(t *testing.T) {
	for target, want := range map[string]string{
		"n": "n", "v.a[1]": "v", "v.a[n]": "v",
		"x[0]": "", "v.s[0]": "", // an element of a slice is in memory, and in no variable
	} {
		body := compile(t, "var n int32; var v struct{ a [2]int32; s []int32 }; _, _ = n, v; "+target+" = 1").Body
		got := ""
		if v := ir.Assigned(body[len(body)-1].(*ir.Assign).Target); v != nil {
			got = v.Name
		}
		assert.Equal(t, want, got, target)
	}
}

func TestWaits(t *testing.T) {
	for body, want := range map[string]bool{
		"x[0] = 1":                        false,
		"kernel.AtomicAdd(&x[0], 1)":      false,
		"plain()":                         false,
		"t.Barrier(); plain()":            true,
		"x[0] = kernel.ScanSum(t, x[0])":  true,
		"for { if x[0] > 0 { outer(t) }}": true,
	} {
		f := compile(t, body, "func plain() {}", "func outer(t kernel.Thread) { inner(t) }", "func inner(t kernel.Thread) { t.Barrier() }")
		assert.Equal(t, want, ir.Waits(f.Body...), body)
	}
}
