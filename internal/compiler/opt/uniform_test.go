package opt_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/accelkit/accelkit/internal/compiler/ir"
	"github.com/accelkit/accelkit/internal/compiler/opt"
)

// checkUniformity analyses a kernel, and checks each line that ends in a comment against the first
// statement there. A loop or a switch is "divergent" or "convergent", and the rest "uniform" or "varying".
func checkUniformity(t *testing.T, body, helpers string) {
	t.Helper()
	text := "func K(t kernel.Thread, x []int, n int) {" + body + "\nt.Barrier() }\n" + helpers
	m := compile(t, text)
	u := opt.FindUniformity(m)
	got := map[int]string{}
	for _, f := range m.Funcs {
		ir.WalkStmts(f.Body, func(s ir.Stmt) bool {
			verdict := map[bool]string{true: "uniform", false: "varying"}[u.Uniform(s)]
			switch s.(type) {
			case *ir.Loop, *ir.Block:
				verdict = map[bool]string{true: "divergent", false: "convergent"}[u.Divergent(s)]
			case *ir.If:
				assert.NotEqual(t, u.Uniform(s), u.Divergent(s), "an if diverges unless its condition is uniform")
			}
			if line := s.Position().Line; got[line] == "" {
				got[line] = verdict
			}
			return true
		})
	}
	for i, line := range strings.Split(text, "\n") {
		if code, want, ok := strings.Cut(line, "// "); ok {
			assert.Equal(t, want, got[i+1], strings.TrimSpace(code))
		}
	}
}

func TestWhichValuesAreUniform(t *testing.T) {
	checkUniformity(t, `
	a := n + len(x)                  // uniform
	b := t.Group().X*t.GroupSize().Y // uniform
	c := t.Local().X                 // varying
	d := t.Index()                   // varying
	e := x[0]                        // varying
	f := a + c                       // varying
	total := kernel.ReduceSum(t, c)
	g := total                       // uniform
	prefix := kernel.ScanSum(t, n)
	h := prefix                      // varying
	i := square(n)                   // uniform
	j := square(c)                   // varying
	k := first(x)                    // varying
	l := lane(t)                     // varying
	x[0] = b + d + e + f + g + h + i + j + k + l // varying`, `
func square(v int) int { return v * v }
func first(x []int) int { return x[0] }
func lane(t kernel.Thread) int { return t.Local().X }`)
}

func TestAnAssignmentUnderDivergenceMakesAVariableVarying(t *testing.T) {
	checkUniformity(t, `
	a := 0            // uniform
	b := 0            // varying
	if n > 0 {        // uniform
		a = 1         // uniform
	}
	if t.Index() > 0 { // varying
		b = 1          // varying
	}
	x[a] = b`, "")
}

func TestVaryingValuesFlowAroundALoop(t *testing.T) {
	checkUniformity(t, `
	a := 0 // varying
	b := 0 // varying
	for i := 0; i < n; i++ { // convergent
		c := i // uniform
		a = b + c
		b = t.Index()
		t.Barrier()
	}
	x[0] = a`, "")
}

func TestWhichLoopsDiverge(t *testing.T) {
	checkUniformity(t, `
	for i := t.Index(); i < n; i++ { // divergent
		t.Barrier()
	}
	for { // convergent
		t.Barrier()
		if n > 0 {
			break // uniform
		}
	}
outer:
	for { // divergent
		for { // divergent
			t.Barrier()
			if x[0] > 0 {
				break outer // varying
			}
		}
	}
	for range 2 { // convergent
		for { // divergent
			t.Barrier()
			if x[0] > 0 {
				break
			}
		}
	}`, "")
}

func TestAReturnIsVaryingOnceSomeThreadsHaveReturned(t *testing.T) {
	const guard = "\nif n > 0 {\nreturn // %s\n}"
	checkUniformity(t, fmt.Sprintf(guard, "uniform"), "")
	checkUniformity(t, "\nif t.Index() > 0 {\nreturn // varying\n}"+fmt.Sprintf(guard, "varying"), "")
}

func TestAParameterIsVaryingIfAnyArgumentIs(t *testing.T) {
	checkUniformity(t, "f(t, x, n, n); f(t, x, 1, t.Index())", `
func f(t kernel.Thread, x []int, a, b int) {
	c := a // uniform
	d := b // varying
	t.Barrier()
	x[c] = d
}`)
}

// Each round of the analysis finds one more link of this chain, so it meets the limit on rounds.
func TestALongChainIsStillFoundVarying(t *testing.T) {
	const links = 40
	var body strings.Builder
	for i := range links + 1 {
		fmt.Fprintf(&body, "\nv%d := 0 // varying", i)
	}
	body.WriteString("\nfor range n {\n")
	for i := range links {
		fmt.Fprintf(&body, "v%d = v%d\n", i, i+1)
	}
	fmt.Fprintf(&body, "v%d = t.Index(); t.Barrier() }\nx[0] = v0", links)
	checkUniformity(t, body.String(), "")
}

func TestTailFollowsTheLastWait(t *testing.T) {
	for body, want := range map[string]int{
		"x[0] = 1":                        0,
		"t.Barrier(); x[0] = 1":           1,
		"x[0] = 1; t.Barrier()":           2,
		"for { t.Barrier() }; x[0] = 1":   1,
		"t.Barrier(); wait(t); x[0] = 1 ": 2,
	} {
		m := compile(t, "func K(t kernel.Thread, x []int) {"+body+"}; func wait(t kernel.Thread) { t.Barrier() }")
		assert.Equal(t, want, opt.Tail(m.Kernels[0].Func), body)
	}
}
