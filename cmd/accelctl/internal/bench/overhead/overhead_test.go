package overhead

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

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
