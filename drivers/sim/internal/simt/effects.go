package simt

import "github.com/accelkit/accelkit/internal/compiler/ir"

// effects finds which variables may contain a slice that gets written. It ignores
// the order of statements and the parts of a value, and so errs towards writing.
type effects struct {
	// written has, for each function visited, a flag for each variable.
	written map[*ir.Func][]bool
	// visit is called for each statement of each function, once.
	visit func(ir.Stmt)
}

func (e *effects) of(f *ir.Func) []bool {
	if written, ok := e.written[f]; ok {
		return written
	}
	// sources lists for each variable the expressions that its value may come from.
	sources := make([][]ir.Expr, len(f.Vars))
	var targets []ir.Expr
	ir.WalkStmts(f.Body, func(s ir.Stmt) bool {
		e.visit(s)
		switch s := s.(type) {
		case *ir.Declare:
			sources[s.Var.Index] = append(sources[s.Var.Index], s.Value)
		case *ir.Assign:
			if index, ok := s.Target.(*ir.Index); ok && index.X.Type().Kind == ir.SliceKind {
				targets = append(targets, index.X)
			} else {
				roots(s.Target, func(v *ir.Var) { sources[v.Index] = append(sources[v.Index], s.Value) })
			}
		case *ir.Atomic:
			targets = append(targets, s.Target.X)
		case *ir.Call:
			written := e.of(s.Func)
			for i, arg := range s.Args {
				if written[i] {
					targets = append(targets, arg)
				}
			}
			for _, v := range s.Results {
				sources[v.Index] = append(sources[v.Index], &ir.Composite{T: v.T, Elems: s.Args})
			}
		}
		return true
	})
	written := make([]bool, len(f.Vars))
	for i := 0; i < len(targets); i++ {
		roots(targets[i], func(v *ir.Var) {
			if !written[v.Index] {
				written[v.Index] = true
				targets = append(targets, sources[v.Index]...)
			}
		})
	}
	e.written[f] = written
	return written
}

// roots calls found for the variables that e is a part of, or whose slices it may contain.
func roots(e ir.Expr, found func(*ir.Var)) {
	switch e := e.(type) {
	case *ir.Var:
		found(e)
	case *ir.Select:
		roots(e.X, found)
	case *ir.Reslice:
		roots(e.X, found)
	case *ir.Index:
		if e.X.Type().Kind == ir.ArrayKind {
			roots(e.X, found)
		}
	case *ir.Composite:
		for _, elem := range e.Elems {
			roots(elem, found)
		}
	}
}
