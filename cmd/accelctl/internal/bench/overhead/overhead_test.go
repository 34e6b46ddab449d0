package overhead

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	_ "github.com/accelkit/accelkit/drivers/sim"
)

// BenchmarkOverhead gives the figures of accelctl bench overhead in the form that benchstat reads.
func BenchmarkOverhead(b *testing.B) {
	for _, f := range figures {
		b.Run(f.name, func(b *testing.B) {
			unit := strings.ReplaceAll(f.unit, " ", "-")
			settings := Settings{Time: 500 * time.Millisecond, Want: func(name string) bool { return name == f.name }}
			for b.Loop() {
				require.NoError(b, Measure(b.Context(), "sim:0,strict=0", settings, func(r Result) {
					b.ReportMetric(r.Plugin, "plugin-"+unit)
					b.ReportMetric(*r.InProcess, "inprocess-"+unit)
				}))
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func TestAFigureThatCannotBeMeasuredIsReported(t *testing.T) {
	defer func(all []figure) { figures = all }(figures)
	figures = []figure{{name: "launch", obstacle: func(accel.Info) string { return noKernels(accel.Info{}) }}}
	var skipped []Skip
	settings := Settings{Want: func(string) bool { return true }, Skipped: func(s Skip) { skipped = append(skipped, s) }}
	require.NoError(t, Measure(t.Context(), "sim:0", settings, func(r Result) { t.Errorf("measured %v", r) }))
	require.Equal(t, []Skip{{"launch", "sim:0", "the device runs no kernels"}}, skipped)
}
