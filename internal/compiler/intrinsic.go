package compiler

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"math"
	"slices"
	"strings"

	"github.com/accelkit/accelkit/internal/compiler/ir"
)

var (
	coordKinds = map[string]ir.CoordKind{
		"Global": ir.Global, "Local": ir.Local, "Group": ir.Group, "GroupSize": ir.GroupSize, "Groups": ir.Groups,
	}
	atomicOps = map[string]ir.AtomicOp{
		"AtomicAdd": ir.AtomicAdd, "AtomicMin": ir.AtomicMin, "AtomicMax": ir.AtomicMax,
		"AtomicSwap": ir.AtomicSwap, "AtomicCompareAndSwap": ir.AtomicCompareAndSwap,
	}
	collectives = map[string]ir.Collective{
		"ReduceSum":        {Kind: ir.Reduce, Op: ir.Add},
		"ReduceMin":        {Kind: ir.Reduce, Op: ir.Min},
		"ReduceMax":        {Kind: ir.Reduce, Op: ir.Max},
		"ScanSum":          {Kind: ir.InclusiveScan, Op: ir.Add},
		"ScanMin":          {Kind: ir.InclusiveScan, Op: ir.Min},
		"ScanMax":          {Kind: ir.InclusiveScan, Op: ir.Max},
		"ExclusiveScanSum": {Kind: ir.ExclusiveScan, Op: ir.Add},
	}
)

// intrinsic lowers a call of a library function that has no body.
func (f *function) intrinsic(e *ast.CallExpr, fn *types.Func, receiver []ir.Expr) []ir.Expr {
	name, pos := fn.Name(), f.position(e.Pos())
	if name == "Barrier" {
		f.emit(&ir.Barrier{Pos: pos})
		return nil
	}
	if op, ok := atomicOps[name]; ok {
		return []ir.Expr{f.atomic(e, op)}
	}
	if axis := f.coordinates(e, name); axis != nil {
		return []ir.Expr{axis}
	}
	t, args := f.typeOfExpr(e), slices.Concat(receiver, f.callArguments(e))
	if collective, ok := collectives[name]; ok {
		collective.Pos, collective.Value, collective.Result = pos, args[0], f.newVar("result", t)
		f.emit(&collective)
		return []ir.Expr{collective.Result}
	}
	var result ir.Expr
	switch name {
	case "Shared":
		result = f.sharedSlice(e, t, args[0])
	case "NaN":
		result = floatConst(t, math.NaN())
	case "ToFloat16", "ToBFloat16", "Float32":
		result = &ir.Convert{T: t, X: args[0]}
	case "Bits", "Float16FromBits", "BFloat16FromBits", "Float32bits", "Float64bits", "Float32frombits", "Float64frombits":
		result = &ir.Bitcast{T: t, X: args[0]}
	default:
		if fn.Pkg().Name() == "bits" {
			name = strings.TrimRight(name, "2346") // the width
		}
		result = &ir.Math{T: t, Func: ir.MathFunc(name), Args: args}
	}
	return []ir.Expr{f.inOrder(e, result)}
}

// coordinates lowers a Thread method that returns a coordinate or a Dim, and returns nil for any other name.
func (f *function) coordinates(e *ast.CallExpr, name string) ir.Expr {
	if name == "Index" {
		return &ir.Coord{Kind: ir.Global}
	}
	kind, ok := coordKinds[name]
	if !ok {
		return nil
	}
	return &ir.Composite{T: f.typeOfExpr(e), Elems: []ir.Expr{
		&ir.Coord{Kind: kind, Axis: 0}, &ir.Coord{Kind: kind, Axis: 1}, &ir.Coord{Kind: kind, Axis: 2},
	}}
}

// constantInf folds the library's Inf of a constant sign, and returns nil for any other call.
func (f *function) constantInf(e *ast.CallExpr, fn *types.Func) ir.Expr {
	if fn.Name() != "Inf" || f.info.Types[e.Args[0]].Value == nil {
		return nil
	}
	return floatConst(f.typeOfExpr(e), math.Inf(constant.Sign(f.info.Types[e.Args[0]].Value)))
}

func (f *function) sharedSlice(e *ast.CallExpr, t *ir.Type, length ir.Expr) ir.Expr {
	at := e.Args[1].Pos()
	n, ok := length.(*ir.Const)
	if !ok {
		panic(f.unsupported(at, "shared memory whose length is not a constant", "ask for the most that is needed, and reslice it"))
	}
	if n.Int64() < 1 || n.Int64() > maxSharedLen {
		panic(f.fail(at, "shared memory of %d elements: the length must be from 1 to the limit of %d", n.Int64(), maxSharedLen))
	}
	shared := &ir.Shared{Pos: f.position(e.Pos()), Name: "shared", Index: len(f.module.Shared), Elem: t.Elem, Len: int(n.Int64())}
	f.module.Shared = append(f.module.Shared, shared)
	f.addShared(at, shared)
	return &ir.SharedSlice{T: t, Shared: shared}
}

func (f *function) atomic(e *ast.CallExpr, op ir.AtomicOp) ir.Expr {
	var target *ir.Index
	if address, ok := ast.Unparen(e.Args[0]).(*ast.UnaryExpr); ok && address.Op == token.AND {
		target, _ = f.expr(address.X).(*ir.Index)
	}
	if target == nil || target.X.Type().Kind != ir.SliceKind {
		panic(f.unsupported(e.Args[0].Pos(), "an atomic operation on anything but an element of a slice", "write &x[i] in the call itself"))
	}
	s := &ir.Atomic{Pos: f.position(e.Pos()), Op: op, Target: target}
	if op == ir.AtomicCompareAndSwap {
		s.Old = f.exprAs(e.Args[1], target.T)
	}
	s.Value = f.exprAs(e.Args[len(e.Args)-1], target.T)
	s.Result = f.newVar("old", target.T)
	f.emit(s)
	return s.Result
}
