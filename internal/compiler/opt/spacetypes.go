package opt

import (
	"fmt"
	"slices"

	"github.com/accelkit/accelkit/internal/compiler/ir"
)

// spaceTypes makes the variants of a module's types that differ in their slices' address spaces.
type spaceTypes struct {
	// all becomes Module.Types. The front end's types come first.
	all []*ir.Type
	// origins has the front end's type for each type that contains a slice, and no other.
	origins  map[*ir.Type]*ir.Type
	variants map[string]*ir.Type
	joins    map[[2]*ir.Type]*ir.Type
}

func newSpaceTypes(original []*ir.Type) *spaceTypes {
	st := &spaceTypes{
		all: slices.Clone(original), origins: map[*ir.Type]*ir.Type{},
		variants: map[string]*ir.Type{}, joins: map[[2]*ir.Type]*ir.Type{},
	}
	for _, t := range original {
		if t.Kind == ir.SliceKind || slices.ContainsFunc(parts(t), st.containsSlice) {
			st.origins[t], st.variants[variantKey(t, t.Space, parts(t))] = t, t
		}
	}
	return st
}

func (st *spaceTypes) containsSlice(t *ir.Type) bool { return st.origins[t] != nil }

// parts returns the types of a struct's fields, or the one of an array's elements.
func parts(t *ir.Type) (list []*ir.Type) {
	if t.Kind == ir.ArrayKind {
		return []*ir.Type{t.Elem}
	}
	for _, f := range t.Fields {
		list = append(list, f.Type)
	}
	return list
}

func variantKey(origin *ir.Type, space ir.Space, parts []*ir.Type) string {
	key := fmt.Appendf(nil, "%d %d", origin.Index, space)
	for _, p := range parts {
		key = fmt.Appendf(key, " %d", p.Index)
	}
	return string(key)
}

// variant returns the type that is like t, but for a slice's space or another type's parts.
func (st *spaceTypes) variant(t *ir.Type, space ir.Space, parts []*ir.Type) *ir.Type {
	origin := st.origins[t]
	key := variantKey(origin, space, parts)
	if known := st.variants[key]; known != nil {
		return known
	}
	v := *origin
	v.Space, v.Index, v.Fields = space, len(st.all), slices.Clone(v.Fields)
	if v.Kind == ir.ArrayKind {
		v.Elem = parts[0]
	}
	for i := range v.Fields {
		v.Fields[i].Type = parts[i]
	}
	st.all, st.origins[&v], st.variants[key] = append(st.all, &v), origin, &v
	return &v
}

// inSpace returns t with all its slices in one space.
func (st *spaceTypes) inSpace(t *ir.Type, space ir.Space) *ir.Type {
	switch {
	case !st.containsSlice(t):
		return t
	case t.Kind == ir.SliceKind:
		return st.variant(t, space, nil)
	}
	list := parts(t)
	for i, p := range list {
		list[i] = st.inSpace(p, space)
	}
	return st.variant(t, 0, list)
}

// join returns the narrowest type that contains the values of two variants of one type.
func (st *spaceTypes) join(a, b *ir.Type) *ir.Type {
	switch {
	case a == b:
		return a
	case a.Kind == ir.SliceKind:
		return st.variant(a, a.Space|b.Space, nil)
	}
	pair := [2]*ir.Type{a, b}
	if st.joins[pair] == nil {
		list := parts(a)
		for i, p := range parts(b) {
			list[i] = st.join(list[i], p)
		}
		st.joins[pair] = st.variant(a, 0, list)
	}
	return st.joins[pair]
}

// withPart returns a struct or an array type with another type for one of its parts.
func (st *spaceTypes) withPart(t *ir.Type, index int, part *ir.Type) *ir.Type {
	list := parts(t)
	list[index] = part
	return st.variant(t, 0, list)
}

// typeOf returns the variant that e has, given those of its operands.
func (st *spaceTypes) typeOf(e ir.Expr, operand func(ir.Expr) *ir.Type) *ir.Type {
	t := e.Type()
	if !st.containsSlice(t) {
		return t
	}
	switch e := e.(type) {
	case *ir.SharedSlice:
		return st.inSpace(t, ir.SharedSpace)
	case *ir.Reslice:
		return operand(e.X)
	case *ir.Select:
		return operand(e.X).Fields[e.Field].Type
	case *ir.Index:
		return operand(e.X).Elem
	case *ir.Composite:
		list := parts(t)
		for i, elem := range e.Elems {
			at := min(i, len(list)-1) // an array's elements share one part
			list[at] = st.join(list[at], operand(elem))
		}
		return st.variant(t, 0, list)
	}
	return t
}
