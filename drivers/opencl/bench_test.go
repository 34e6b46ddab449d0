package opencl_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/kernel"
	"github.com/accelkit/accelkit/examples/kernels"
	"github.com/accelkit/accelkit/internal/testing/testenv"
)

// As in testdata/peer.c.
const (
	elements, cached = 1 << 24, 1 << 18
	group, sumGroups = 256, 1024
	side, tile       = 512, kernels.MatMulTile
)

const emptySource = `package kernels

import "github.com/accelkit/accelkit/accel/kernel"

func Empty(t kernel.Thread, unused []float32) {}`

// BenchmarkBesideC does each piece of work through the plugin and in a C program by turns, on
// one PoCL. It reports the median of each, and of-C, which is over 1 where ours is the faster.
func BenchmarkBesideC(b *testing.B) {
	r := open(b, testenv.PoCL(b))
	inC := startPeer(b)
	find := r.load(kernels.Source("saxpy.go"), kernels.Source("reduce.go"), kernels.Source("matmul.go"), accel.Go("empty.go", emptySource))
	empty, saxpy, sum, matMul := find("Empty"), find("Saxpy"), find("Sum"), find("MatMul")
	x, y, z := filled[float32](r, elements, 1), filled[float32](r, elements, 1), filled[float32](r, elements, 1)
	host, err := accel.AllocHost[float32](r.dev, elements)
	require.NoError(b, err)
	clear(host.Data())

	launch := func(k *accel.Kernel, g accel.Grid, args ...any) func() error {
		return func() error { return r.s.Launch(k, g, args...) }
	}
	squares := accel.Groups(kernel.Dim{X: side / tile, Y: side / tile}, kernel.Dim{X: tile, Y: tile})
	for _, work := range []struct {
		name  string
		count int
		once  func() error
	}{
		{"launch-and-sync", 200, func() error { return r.run(empty, line(1, 1), x) }},
		{"queued-launch", 10000, launch(empty, line(1, 1), x)},
		{"from-host", 8, func() error { return accel.Copy(r.s, z, host) }},
		{"to-host", 8, func() error { return accel.Copy(r.s, host, z) }},
		{"saxpy", 8, launch(saxpy, line(elements/group, group), float32(2), x, y)},
		{"saxpy-in-cache", 500, launch(saxpy, line(cached/group, group), float32(2), x.Slice(0, cached), y.Slice(0, cached))},
		{"sum", 2, launch(sum, line(sumGroups, group), z, x)},
		{"sum-in-cache", 50, launch(sum, line(sumGroups, group), z, x.Slice(0, cached))},
		{"product", 2, launch(matMul, squares, z, x, x, side, side, side)},
	} {
		b.Run(work.name, func(b *testing.B) {
			inGo := func() time.Duration {
				start := time.Now()
				for range work.count {
					if err := work.once(); err != nil {
						b.Fatal(err)
					}
				}
				require.NoError(b, r.s.Sync(b.Context()))
				return time.Since(start)
			}
			inGo() // PoCL compiles at a first launch
			inC(work.name, work.count)
			var ours, theirs []time.Duration
			for b.Loop() {
				ours = append(ours, inGo())
				theirs = append(theirs, inC(work.name, work.count))
			}
			each := func(rounds []time.Duration) float64 {
				slices.Sort(rounds)
				return float64(rounds[len(rounds)/2]) / float64(work.count)
			}
			b.ReportMetric(each(ours), "ns/op")
			b.ReportMetric(each(theirs), "C-ns/op")
			b.ReportMetric(each(theirs)/each(ours), "of-C")
		})
	}
}

// startPeer runs testdata/peer.c, and returns a function that has it time some work.
func startPeer(b *testing.B) func(work string, count int) time.Duration {
	testenv.OpenCLHeaders(b)
	program := filepath.Join(b.TempDir(), "peer")
	out, err := exec.Command(testenv.Program(b, "gcc"), "-O2", "-o", program, "testdata/peer.c", "-lOpenCL").CombinedOutput()
	require.NoError(b, err, "%s", out)
	source, err := os.ReadFile("testdata/peer.cl")
	require.NoError(b, err)

	peer := exec.CommandContext(b.Context(), program, string(source))
	peer.Stderr = os.Stderr
	requests, err := peer.StdinPipe()
	require.NoError(b, err)
	stdout, err := peer.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, peer.Start())
	b.Cleanup(func() { _ = peer.Wait() })
	replies := bufio.NewReader(stdout)
	return func(work string, count int) (took time.Duration) {
		_, err := fmt.Fprintln(requests, work, count)
		require.NoError(b, err)
		_, err = fmt.Fscanln(replies, &took)
		require.NoError(b, err)
		return took
	}
}
