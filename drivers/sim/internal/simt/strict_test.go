package simt_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/testing/testkernels"
)

// runChecked runs 2 groups of 100 threads. x has been written, and fresh has not.
func runChecked(t *testing.T, strict bool, body string) error {
	p := program(t, testkernels.BugParams, testkernels.BugPrologue+body)
	d := newDevice(strict)
	return d.run(t.Context(), p, line(2), line(100), buffer(d, make([]int32, testkernels.BugElements), true), buffer(d, make([]int32, testkernels.BugElements), false))
}

func TestStrictFindings(t *testing.T) {
	for _, c := range testkernels.Bugs() {
		t.Run(c.Body, func(t *testing.T) {
			err := runChecked(t, true, c.Body)
			require.ErrorIs(t, err, status.KernelFault)
			assert.ErrorContains(t, err, c.Finding)
			assert.NoError(t, runChecked(t, false, c.Body))
		})
	}
}

func TestStrictAcceptsCorrectKernels(t *testing.T) {
	for _, body := range []string{
		"fresh[i] = x[i] + x[0]; fresh[i]++",
		"for j := range 10 { fresh[10*i+j] = 1 }; t.Barrier(); x[i] = fresh[10*(i-l)+999-l]",
		"for range 3 { s[l] = 1; t.Barrier(); x[i] += s[99-l] + s[0]; t.Barrier() }",
		"if l == 0 { s[0] = 0 }; t.Barrier(); kernel.AtomicAdd(&s[0], 1); t.Barrier(); x[i] = s[0]; t.Barrier(); kernel.AtomicMax(&s[0], 1)",
		"kernel.AtomicAdd(&x[l%3], 1); x[i+3] = 1",
		"kernel.AtomicSwap(&fresh[0], 1)",
		"x[i]++; kernel.AtomicAdd(&x[i], x[i])",
		"x[2*l+t.Group().X] = x[1000]",
		"o := fresh[2*i:]; _ = o[1]; o[0], o[1] = 1, 2",
		"_ = fresh[i]; _, _ = fresh[1999], fresh[i*i%2000]; var _ = fresh[7]",
		"_ = s[l]; s[l] = 1",
	} {
		assert.NoError(t, runChecked(t, true, body), body)
	}
}

func TestADiscardedElementHidesNoOtherRead(t *testing.T) {
	for _, body := range []string{"_ = x[fresh[i]]", "_ = fresh[i]; x[i] = fresh[i]", "v := fresh[i]; _ = v; x[i] = v"} {
		assert.ErrorContains(t, runChecked(t, true, body), "reads fresh[0], which was never written", body)
	}
}

func TestStrictSeesThroughAliasedArguments(t *testing.T) {
	p := program(t, "dst, src []int32", "dst[t.Index()] = src[t.Index()]")
	d := newDevice(true)
	whole := buffer(d, make([]int32, 200), true)
	require.NoError(t, d.run(t.Context(), p, line(2), line(50), whole, whole))
	shifted := whole
	shifted.Buffer.Offset, shifted.Buffer.Size = 400, 400
	require.NoError(t, d.run(t.Context(), p, line(2), line(50), shifted, whole))
	shifted.Buffer.Offset = 4
	assert.ErrorContains(t, d.run(t.Context(), p, line(2), line(50), shifted, whole), "data race: it writes dst[0], and thread (1,0,0) reads it")
}

// Random accesses are judged by comparing every pair of them.
func TestStrictAgreesWithTheDefinition(t *testing.T) {
	const groups, threads, length = 3, 40, 700
	type access struct{ kind, group, thread, phase int }
	random := rand.New(rand.NewPCG(3, 4))
	verdicts := map[bool]int{}
	for range 800 {
		var body strings.Builder
		var history [length][]access
		phase, races := 0, false
		// Elements that lie far apart take other paths than neighbours do.
		apart := []int{1, 1, 23, 67}[random.IntN(4)]
		for range 1 + random.IntN(4) {
			kind := random.IntN(3)
			first, every := random.IntN(threads), []int{1, 1, 7, threads}[random.IntN(4)]
			offset, perGroup, perThread := []int{0, 1, 45, 300}[random.IntN(4)], []int{0, 1, 120, 120, 120}[random.IntN(5)], []int{0, 1, 1, 3}[random.IntN(4)]
			index := fmt.Sprintf("%d * (%d + %d*t.Group().X + %d*l)", apart, offset, perGroup, perThread)
			if random.IntN(2) == 0 {
				index = "(" + index + ") | 0" // no longer affine
			}
			fmt.Fprintf(&body, "if l >= %d && l%%%d == 0 { "+[]string{"_ = x[%s]", "kernel.AtomicAdd(&x[%s], 1)", "x[%s] = 1"}[kind]+" }\n", first, every, index)
			for g := range groups {
				for l := first; l < threads; l++ {
					if l%every != 0 {
						continue
					}
					at := offset + perGroup*g + perThread*l
					for _, earlier := range history[at] {
						conflict := kind != earlier.kind || kind == 2
						races = races || conflict && (earlier.group != g || earlier.thread != l && earlier.phase == phase)
					}
					history[at] = append(history[at], access{kind, g, l, phase})
				}
			}
			if random.IntN(2) == 0 {
				body.WriteString("t.Barrier()\n")
				phase++
			}
		}
		d := newDevice(true)
		if !races { // A race between cores would be one for Go's race detector too.
			d.cores = 2
		}
		x := buffer(d, make([]int32, apart*length), true)
		err := d.run(t.Context(), program(t, "x []int32", "l := t.Local().X\n"+body.String()), line(groups), line(threads), x)
		if verdicts[races]++; races {
			require.ErrorContains(t, err, "data race", body.String())
		} else {
			require.NoError(t, err, body.String())
		}
	}
	assert.Greater(t, min(verdicts[true], verdicts[false]), 200)
}

// One collision among many scattered accesses is found, in a group too large for the table that a core keeps.
func TestStrictFindsOneRaceAmongScatteredWrites(t *testing.T) {
	const groups, threads, turns, n = 4, 256, 8, 1 << 19
	p := program(t, "x []int32, odd, twin int", `for turn := range 8 {
		i := (t.Group().X*8+turn)*256 + t.Local().X
		if i == odd { i = twin }
		x[i*2654435761&(len(x)-1)] = 1
	}`)
	for _, c := range []struct {
		odd, twin uint64
		want      string
	}{
		{2000, 3, fmt.Sprintf("thread (208,0,0) of group (0,0,0): data race: it writes x[%d], and thread (3,0,0) writes it at k.go:4", 3*2654435761%n)},
		{groups*threads*turns - 1, 3000, fmt.Sprintf("a thread of group (3,0,0): data race: it writes x[%d], and a thread of another group", 3000*2654435761%n)},
	} {
		for _, written := range []bool{false, true} {
			d := newDevice(true)
			x := buffer(d, make([]int32, n), written)
			launch := func(odd uint64) error {
				return d.run(t.Context(), p, line(groups), line(threads), x,
					driver.Arg{Value: driver.Scalar{Bits: odd}}, driver.Arg{Value: driver.Scalar{Bits: c.twin}})
			}
			require.NoError(t, launch(c.twin))
			require.NoError(t, launch(c.twin))
			assert.ErrorContains(t, launch(c.odd), c.want)
		}
	}
}
