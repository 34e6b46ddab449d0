package ir_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/compiler"
	"github.com/accelkit/accelkit/internal/compiler/ir"
)

// compile returns the function of the kernel K, which takes a Thread t and a slice x.
func compile(t *testing.T, body string, helpers ...string) *ir.Func {
	t.Helper()
	text := "package k\nimport \"github.com/accelkit/accelkit/accel/kernel\"\n" +
		"func K(t kernel.Thread, x []int32) {" + body + "}\n" + strings.Join(helpers, "\n")
	m, err := compiler.Compile([]driver.Source{{Format: driver.FormatGo, Name: "k.go", Data: []byte(text)}})
	require.NoError(t, err)
	return m.Kernel("K").Func
}

// everyNode returns a function that has each kind of statement and expression, with every operand set in one of them.
func everyNode(t *testing.T) *ir.Func {
	f := compile(t, `
	type pair struct{ a, b int32 }
	var zero [2]int32
	s := kernel.Shared[int32](t, 8)
	p := pair{x[0], -x[1]}
outer:
	for i := 0; i < len(x); i++ {
		for range cap(s) {
			if i == t.Index() {
				continue outer
			} else if i > 9 {
				break outer
			}
		}
		switch {
		case i == 1:
			if p.a == 0 {
				break
			}
			panic("one")
		}
		x[i] += zero[1]
	}
	t.Barrier()
	old := kernel.AtomicCompareAndSwap(&x[1:2:3][0], p.b, twice(p.a))
	x[2] = kernel.ReduceSum(t, old) + int32(kernel.ToFloat16(kernel.Sqrt(float32(old))).Bits())
	return`, "func twice(v int32) int32 { return 2 * v }")
	// A kernel returns no values, so the front end gives its Return no operand.
	f.Body = append(f.Body, &ir.Return{Values: []ir.Expr{&ir.Const{T: ir.Int}}})
	return f
}

func kind(node any) string { return strings.TrimPrefix(fmt.Sprintf("%T", node), "*ir.") }

// walk lists the statements and expressions of some code, by the functions under test.
func walk(list []ir.Stmt) (nodes []any) {
	ir.WalkStmts(list, func(s ir.Stmt) bool {
		nodes = append(nodes, s)
		for _, v := range ir.Declared(s) {
			nodes = append(nodes, v)
		}
		for _, operand := range ir.Operands(s) {
			ir.WalkExpr(operand, func(e ir.Expr) bool {
				nodes = append(nodes, e)
				return true
			})
		}
		return true
	})
	return nodes
}

// reachable lists the same by reflection, so that it cannot forget a field.
func reachable(v reflect.Value) (nodes []any) {
	switch v.Kind() {
	case reflect.Interface:
		return reachable(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			nodes = append(nodes, reachable(v.Index(i))...)
		}
	case reflect.Pointer:
		switch node := v.Interface().(type) {
		case *ir.Break, *ir.Continue: // their targets are around them
			return []any{node}
		case ir.Stmt, ir.Expr:
			nodes = []any{node}
			for _, field := range v.Elem().Fields() {
				nodes = append(nodes, reachable(field)...)
			}
		}
	}
	return nodes
}

func TestTheSampleHasEveryKindOfNode(t *testing.T) {
	var kinds []string
	for _, node := range reachable(reflect.ValueOf(everyNode(t).Body)) {
		kinds = append(kinds, kind(node))
	}
	assert.Subset(t, kinds, strings.Fields(`Declare Assign If Loop Block Break Continue Return Call Atomic Barrier Collective Panic
		Var Const Zero Composite Coord SharedSlice Unary Binary Convert Bitcast Math Select Index Reslice Len Cap`))
}

func TestTypeString(t *testing.T) {
	elem := ir.Scalar(driver.Int32)
	for want, typ := range map[string]*ir.Type{
		"int32":          elem,
		"[]int32":        {Kind: ir.SliceKind, Elem: elem},
		"shared []int32": {Kind: ir.SliceKind, Elem: elem, Space: ir.SharedSpace},
		"either []int32": {Kind: ir.SliceKind, Elem: elem, Space: ir.EitherSpace},
		"[3]int32":       {Kind: ir.ArrayKind, Elem: elem, Len: 3},
		"pair":           {Kind: ir.StructKind, Name: "pair"},
		"struct":         {Kind: ir.StructKind},
	} {
		assert.Equal(t, want, typ.String())
	}
}

func TestInt64ExtendsOnlySignedConstants(t *testing.T) {
	assert.Equal(t, int64(-1), (&ir.Const{T: ir.Scalar(driver.Int8), Bits: 0xff}).Int64())
	assert.Equal(t, int64(127), (&ir.Const{T: ir.Scalar(driver.Int8), Bits: 0x7f}).Int64())
	assert.Equal(t, int64(255), (&ir.Const{T: ir.Scalar(driver.Uint8), Bits: 0xff}).Int64())
}
