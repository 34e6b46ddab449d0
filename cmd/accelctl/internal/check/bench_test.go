package check_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/cmd/accelctl/internal/check"
	"github.com/accelkit/accelkit/internal/collective/schedule"
	"github.com/accelkit/accelkit/internal/collective/verify"
)

// BenchmarkCheck builds and proves an all-reduce, in both placements and with all
// checks on. Run alone, a case's MiB-from-OS bounds its peak memory.
func BenchmarkCheck(b *testing.B) {
	for _, c := range []struct {
		name, algorithm, device string
		topology                schedule.Topology
		bytes                   int64
	}{
		{"ring-256/64MiB", "ring", "910b", schedule.Uniform(1, 1, 256), 64 << 20},
		{"ring-256/64GiB", "ring", "910b", schedule.Uniform(1, 1, 256), 64 << 30},
		{"hierarchical-4096/mesh", "hierarchical", "910b", schedule.Uniform(16, 32, 8), 64 << 20},
		{"hierarchical-4096/ring", "hierarchical", "910", schedule.Uniform(16, 32, 8), 64 << 20},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := sweep()
			s.Algorithm, s.Device, s.Topology, s.Sizes = c.algorithm, c.device, c.topology, check.Sizes{Min: c.bytes, Max: c.bytes}
			for b.Loop() {
				require.Equal(b, verify.OK, run(b, s)[0].Verdict)
			}
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			b.ReportMetric(float64(stats.Sys>>20), "MiB-from-OS")
		})
	}
}
