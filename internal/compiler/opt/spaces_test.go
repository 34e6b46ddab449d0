package opt_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/internal/compiler"
	"github.com/accelkit/accelkit/internal/compiler/ir"
	"github.com/accelkit/accelkit/internal/compiler/opt"
	"github.com/accelkit/accelkit/internal/testing/testkernels"
)

// withSpaces runs the pass on a kernel that has the device slice x and the shared slice s, and checks the result.
func withSpaces(t *testing.T, body, helpers string) *ir.Module {
	t.Helper()
	text := "func K(t kernel.Thread, x []int32, c bool) { s := kernel.Shared[int32](t, 4); _ = s\n" + body + "}\n" + helpers
	before := compile(t, text)
	after := opt.AssignSpaces(before)
	assert.Equal(t, compile(t, text), before, "the pass changed its input")
	checkWellTyped(t, after)
	return after
}

// checkWellTyped checks the order of a module's lists, and that each value has exactly the type of where it goes.
func checkWellTyped(t *testing.T, m *ir.Module) {
	t.Helper()
	for i, typ := range m.Types {
		assert.Equal(t, i, typ.Index)
	}
	for i, f := range m.Funcs {
		assert.Equal(t, i, f.Index)
		for i, v := range f.Vars {
			assert.Equal(t, i, v.Index)
		}
		ir.WalkStmts(f.Body, func(s ir.Stmt) bool {
			at := s.Position().String()
			switch s := s.(type) {
			case *ir.Declare:
				assert.Same(t, s.Var.T, s.Value.Type(), at)
			case *ir.Assign:
				assert.Same(t, s.Target.Type(), s.Value.Type(), at)
			case *ir.Return:
				for i, v := range s.Values {
					assert.Same(t, f.Results[i], v.Type(), at)
				}
			case *ir.Call:
				assert.Contains(t, m.Funcs[:f.Index], s.Func, at)
				for i, arg := range s.Args {
					assert.Same(t, s.Func.Params[i].T, arg.Type(), at)
				}
				for i, v := range s.Results {
					assert.Same(t, s.Func.Results[i], v.T, at)
				}
			}
			return true
		})
	}
}

// spaces lists the address spaces of the slices in a type.
func spaces(t *ir.Type) string {
	switch t.Kind {
	case ir.SliceKind:
		return [...]string{"nil", "device", "shared", "either"}[t.Space]
	case ir.ArrayKind:
		return spaces(t.Elem)
	}
	var fields []string
	for _, f := range t.Fields {
		fields = append(fields, spaces(f.Type))
	}
	return strings.Join(fields, " ")
}

// copiesOf describes the first parameter of each copy of a function.
func copiesOf(m *ir.Module, name string) (copies []string) {
	for _, f := range m.Funcs {
		if f.Name == name {
			copies = append(copies, spaces(f.Params[0].T))
		}
	}
	return copies
}

func TestAVariableGetsTheUnionOfWhatItHolds(t *testing.T) {
	const helpers = `
type pair struct{ a, b []int32 }
func same(v []int32) []int32 { return v }
func choose(c bool, a, b []int32) []int32 { if c { return a }; return b }`
	for body, want := range map[string]string{
		"v := x[1:]":                    "device",
		"v := s[:2]":                    "shared",
		"var v []int32":                 "nil",
		"var v []int32; v = s":          "shared",
		"v := x; if c { v = s }":        "either",
		"v := pair{x, s}":               "device shared",
		"v := pair{x, x}; v.b = s":      "device either",
		"v := pair{x, s}.b":             "shared",
		"v := [2][]int32{x, s}":         "either",
		"var v [2][]int32; v[1] = s":    "shared",
		"v := same(s)":                  "shared",
		"v := choose(c, x, x)":          "device",
		"v := choose(c, x, s)":          "either",
		"v := same(x); v = same(s[1:])": "either",
		// Only the third iteration brings s to v.
		"v, w, u := x, x, x; for range 3 { v = w; w = u; u = s }": "either",
	} {
		t.Run(body, func(t *testing.T) {
			vars := withSpaces(t, body+"; _ = v", helpers).Kernels[0].Func.Vars
			i := slices.IndexFunc(vars, func(v *ir.Var) bool { return v.Name == "v" })
			require.GreaterOrEqual(t, i, 0)
			assert.Equal(t, want, spaces(vars[i].T))
		})
	}
}

func TestAFunctionIsCopiedForEachSpaceOfItsArguments(t *testing.T) {
	m := withSpaces(t, "outer(x); outer(s); outer(x[1:]); scalar(1); scalar(2)", `
func outer(v []int32) { inner(v) }
func inner(v []int32) { v[0] = 1 }
func scalar(int32) {}`)
	assert.Equal(t, []string{"device", "shared"}, copiesOf(m, "outer"))
	assert.Equal(t, []string{"device", "shared"}, copiesOf(m, "inner"))
	assert.Len(t, copiesOf(m, "scalar"), 1)
}

func TestAParameterThatIsWidenedKeepsItsCallersType(t *testing.T) {
	m := withSpaces(t, "f(x, s, c)", "func f(v, w []int32, c bool) { if c { v = w }; v[0] = 1 }")
	assert.Equal(t, []string{"device"}, copiesOf(m, "f"))
	assert.Equal(t, "either", spaces(m.Funcs[0].Body[0].(*ir.Declare).Var.T))
}

func TestCopiesPastTheLimitShareATaggedOne(t *testing.T) {
	var calls strings.Builder
	for i := range 16 {
		fmt.Fprintf(&calls, "f(four{%c, %c, %c, %c})\n", "xs"[i&1], "xs"[i>>1&1], "xs"[i>>2&1], "xs"[i>>3])
	}
	copies := copiesOf(withSpaces(t, calls.String(), "type four struct{ a, b, c, d []int32 }; func f(v four) { v.a[0] = 1 }"), "f")
	require.Len(t, copies, 9)
	assert.NotContains(t, strings.Join(copies[:8], " "), "either")
	assert.Equal(t, "either either either either", copies[8])
}

func TestAKernelThatIsAlsoCalledKeepsDeviceParameters(t *testing.T) {
	m := withSpaces(t, "Other(t, s)", "func Other(t kernel.Thread, v []int32) { v[0] = 1 }")
	assert.ElementsMatch(t, []string{"device", "shared"}, copiesOf(m, "Other"))
	assert.Equal(t, "device", spaces(m.Kernel("Other").Func.Params[0].T))
}

func TestTheSuitesKernelsStayWellTyped(t *testing.T) {
	for name, sources := range testkernels.Modules() {
		t.Run(name, func(t *testing.T) {
			m, err := compiler.Compile(sources)
			require.NoError(t, err)
			checkWellTyped(t, opt.AssignSpaces(m))
		})
	}
}
