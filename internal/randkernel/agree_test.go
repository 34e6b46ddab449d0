package randkernel_test

import (
	"bytes"
	"encoding/gob"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver/cgen"
	"github.com/accelkit/accelkit/internal/cdevice"
	"github.com/accelkit/accelkit/internal/randkernel"
	"github.com/accelkit/accelkit/internal/testenv"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed; odd ones make modules that BANG C can run")
	seeds     = flag.Uint64("seeds", 2, "how many modules to try")
	kernels   = flag.Int("kernels", 6, "kernels in each module")
	optimize  = flag.String("O", "0", "gcc's level of optimisation")
)

// A long run:
//
//	go test ./internal/randkernel -timeout 0 -seeds 200 -O 2
//
// With -artifacts, each module's source is kept.
func TestEveryWayOfRunningAgreesWithGo(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			portable := seed%2 == 1
			m := randkernel.New(seed, *kernels, portable)
			want := runWithGo(t, m)

			for _, target := range cdevice.Targets() {
				// Each module goes to a looped dialect and to warps of one width.
				if portable != (target.Dialect == cgen.BANG || target.Warp == 64) || target == (cdevice.Target{Dialect: cgen.HIP, Warp: 32}) {
					continue
				}
				t.Run(target.String(), func(t *testing.T) {
					testenv.Program(t, "g++")
					program, err := cdevice.Build(t.TempDir(), target, m.Sources(), "-O"+*optimize)
					require.NoError(t, err)
					for i, l := range m.Launches {
						out, totals := l.Outputs()
						require.NoError(t, program.Launch(l.Kernel, l.Groups, l.Size, out, totals, l.Words, l.Floats))
						compare(t, l, want[i], append(out, totals...))
					}
				})
			}
		})
	}
}

func compare(t *testing.T, l randkernel.Launch, want, got []uint64) {
	t.Helper()
	require.Len(t, got, len(want))
	threads := len(want) / randkernel.Steps
	for step := range randkernel.Steps {
		for thread := range threads {
			if i := thread*randkernel.Steps + step; got[i] != want[i] {
				t.Errorf("%s: thread %d first differs from Go in the statement before out[%d] = h", l.Kernel, thread, step)
				return
			}
		}
	}
	require.Equal(t, want[threads*randkernel.Steps:], got[threads*randkernel.Steps:], "%s: totals", l.Kernel)
}

// runWithGo returns each launch's out and totals, as the Go compiler has them.
func runWithGo(t *testing.T, m *randkernel.Module) [][]uint64 {
	var input bytes.Buffer
	var names []string
	encoder := gob.NewEncoder(&input)
	for _, l := range m.Launches {
		out, totals := l.Outputs()
		for _, part := range []any{l, out, totals} {
			require.NoError(t, encoder.Encode(part))
		}
		names = append(names, l.Kernel)
	}
	oracle, err := os.ReadFile("testdata/oracle.go")
	require.NoError(t, err)
	oracle = fmt.Appendf(oracle, "\nvar kernels = []func(kernel.Thread, []uint64, []uint64, []uint64, []float32){%s}\n", strings.Join(names, ", "))
	dir := t.ArtifactDir()
	files := []string{filepath.Join(dir, "random.go"), filepath.Join(dir, "oracle.go")}
	require.NoError(t, os.WriteFile(files[0], []byte(m.Text), 0o600))
	require.NoError(t, os.WriteFile(files[1], oracle, 0o600))

	// The flag keeps Go from fusing a multiplication and an addition, as it would on arm64.
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "go"), "run", "-gcflags=-d=fmahash=qn", files[0], files[1])
	var log strings.Builder
	cmd.Stdin, cmd.Stderr = &input, &log
	output, err := cmd.Output()
	require.NoError(t, err, log.String())
	decoder, results := gob.NewDecoder(bytes.NewReader(output)), make([][]uint64, len(m.Launches))
	for i := range results {
		require.NoError(t, decoder.Decode(&results[i]))
	}
	return results
}
