package check_test

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/cmd/accelctl/internal/check"
	"github.com/accelkit/accelkit/internal/collective/msccl"
	"github.com/accelkit/accelkit/internal/collective/schedule"
	"github.com/accelkit/accelkit/internal/collective/verify"
)

func sweep() check.Sweep {
	return check.Sweep{
		Topology: schedule.Uniform(1, 1, 4), Device: "910b", Operation: "allreduce", Mode: "opbase",
		Reduction: "sum", Type: "fp32", Sizes: check.Sizes{Min: 64 << 20, Max: 64 << 20},
	}
}

func run(t testing.TB, s check.Sweep) []check.Result {
	t.Helper()
	cases, err := s.Cases()
	require.NoError(t, err)
	results := make([]check.Result, len(cases))
	for i, c := range cases {
		results[i], err = c()
		require.NoError(t, err)
	}
	return results
}

func TestEverythingIsOK(t *testing.T) {
	for _, topology := range []schedule.Topology{schedule.Uniform(1, 1, 1), schedule.Uniform(2, 3, 2)} {
		for _, mode := range []string{"opbase", "offload"} {
			s := sweep()
			s.Topology, s.Mode, s.Operation, s.Algorithm = topology, mode, "ALL", "All"
			s.Sizes = check.Sizes{Min: 3, Max: 64 << 30, Factor: 2000}
			results := run(t, s)
			assert.Len(t, results, (9*5+3*2+3)*4+5) // the barrier has no size
			for _, r := range results {
				assert.Equal(t, verify.OK, r.Verdict, "%s of %d bytes: %s", r.Name, r.Bytes, r.Detail)
			}
		}
	}
}

func TestExchangeIsTheBatch(t *testing.T) {
	s := sweep()
	s.Operation = "exchange"
	assert.Equal(t, "batchsendrecv/direct", run(t, s)[0].Name)
}

func TestSizes(t *testing.T) {
	for _, c := range []struct {
		sizes check.Sizes
		want  []int64
	}{
		{check.Sizes{Min: 0, Max: 0}, []int64{0}},
		{check.Sizes{Min: 100, Max: 200}, []int64{100, 110, 120, 130, 140, 150, 160, 170, 180, 190, 200}},
		{check.Sizes{Min: 8, Max: 19}, []int64{8, 10, 12, 14, 16, 18}},
		{check.Sizes{Min: 8, Max: 20, Step: 5}, []int64{8, 13, 18}},
		{check.Sizes{Min: 0, Max: 20, Step: math.MaxInt64}, []int64{0}},
		{check.Sizes{Min: 0, Max: 9, Factor: 2}, []int64{0, 1, 2, 4, 8}},
		{check.Sizes{Min: 4, Max: 13, Factor: 1.5}, []int64{4, 6, 9, 13}},
		{check.Sizes{Min: 4, Max: 13, Factor: 1e300}, []int64{4}},
	} {
		s := sweep()
		s.Sizes = c.sizes
		var got []int64
		for _, r := range run(t, s) {
			got = append(got, r.Bytes)
		}
		assert.Equal(t, c.want, got, "%+v", c.sizes)
	}
}

func TestEverySettingShowsInTheTasks(t *testing.T) {
	listings := map[string]string{}
	for name, change := range map[string]func(*check.Sweep){
		"nothing":   func(*check.Sweep) {},
		"ranks":     func(s *check.Sweep) { s.Topology = schedule.Uniform(1, 1, 5) },
		"servers":   func(s *check.Sweep) { s.Topology = schedule.Uniform(1, 4, 2) },
		"pods":      func(s *check.Sweep) { s.Topology = schedule.Uniform(2, 2, 2) },
		"device":    func(s *check.Sweep) { s.Device = "910_93" },
		"algorithm": func(s *check.Sweep) { s.Algorithm = "Halving_Doubling" },
		"zero copy": func(s *check.Sweep) { s.ZeroCopy = true },
		"reduction": func(s *check.Sweep) { s.Reduction = "MAX" },
		"type":      func(s *check.Sweep) { s.Type = "bfp16" },
		"size":      func(s *check.Sweep) { s.Sizes.Min, s.Sizes.Max = 64<<30, 64<<30 },
		"operation": func(s *check.Sweep) { s.Operation = "reduce" },
		"root":      func(s *check.Sweep) { s.Operation, s.Root = "reduce", 2 },
		"send":      func(s *check.Sweep) { s.Operation = "send" },
		"receive":   func(s *check.Sweep) { s.Operation = "receive" },
		"v":         func(s *check.Sweep) { s.Operation = "alltoallv" },
		"vc":        func(s *check.Sweep) { s.Operation = "alltoallvc" },
	} {
		s := sweep()
		change(&s)
		listing := strings.Join(run(t, s)[0].Program.Listing(), "\n")
		assert.Empty(t, listings[listing], "changing %s gives the same tasks", name)
		listings[listing] = name
	}
}

func TestUnevenCountsAreUneven(t *testing.T) {
	for _, operation := range []string{"allGatherV", "reducescatterV", "alltoallv", "alltoallvc"} {
		s := sweep()
		s.Operation = operation
		counts := run(t, s)[0].Program.Operation.Counts
		assert.Equal(t, counts, run(t, s)[0].Program.Operation.Counts)
		assert.Contains(t, counts, int64(0))
		assert.Greater(t, len(slices.Compact(slices.Sorted(slices.Values(counts)))), 2, operation)
	}
}

func TestBadSweepsAreRefusedBeforeTheyRun(t *testing.T) {
	for want, change := range map[string]func(*check.Sweep){
		`operation "sendrecv" is not one of broadcast,`: func(s *check.Sweep) { s.Operation = "sendrecv" },
		`device type "911"`:                             func(s *check.Sweep) { s.Device = "911" },
		"does not serve alltoall; take ring or direct":  func(s *check.Sweep) { s.Operation, s.Algorithm = "alltoall", "tree" },
		"root 4 is not one of the ranks 0 to 3":         func(s *check.Sweep) { s.Root = 4 },
		"is above the greatest":                         func(s *check.Sweep) { s.Sizes.Max = 1 },
		"not both":                                      func(s *check.Sweep) { s.Sizes.Step, s.Sizes.Factor = 1, 2 },
		"above 1, not 1":                                func(s *check.Sweep) { s.Sizes.Factor = 1 },
		"above 1, not NaN":                              func(s *check.Sweep) { s.Sizes.Factor = math.NaN() },
		"past a limit of 100000 cases":                  func(s *check.Sweep) { s.Sizes.Min, s.Sizes.Step = 0, 1 },
		"bytes are past a limit":                        func(s *check.Sweep) { s.Sizes.Max = math.MaxInt64 },
		"allreduce/ring among 4096 ranks: past a limit": func(s *check.Sweep) { s.Topology, s.Algorithm = schedule.Uniform(1, 1, 4096), "ring" },
		"counts are past a limit":                       func(s *check.Sweep) { s.Topology, s.Operation = schedule.Uniform(1, 1, 4096), "alltoallv" },
	} {
		s := sweep()
		change(&s)
		_, err := s.Cases()
		assert.ErrorContains(t, err, want)
	}

	_, err := check.UniformTopology(math.MaxInt, math.MaxInt, 2)
	assert.ErrorIs(t, err, verify.ErrLimit)
	_, err = check.UniformTopology(1, 0, 2)
	assert.ErrorContains(t, err, "at least 1")
}

func TestHugeFileIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "huge.xml")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Truncate(path, msccl.MaxFileBytes+1))
	_, err := check.File(path, msccl.Options{})()
	assert.ErrorIs(t, err, verify.ErrLimit)
}
