package collective

import (
	"fmt"
	"io"
	"strconv"
)

// table prints as nccl-tests does. Every line but a result's starts with #.
type table struct{ out io.Writer }

const columnNames = `#
#                                                              out-of-place                       in-place
#       size         count      type   redop    root     time   algbw   busbw  #wrong     time   algbw   busbw  #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)             (us)  (GB/s)  (GB/s)
`

func (t table) printf(format string, args ...any) { _, _ = fmt.Fprintf(t.out, format, args...) }

// begin prints the settings, each rank's device and the names of the columns.
func (t table) begin(c Config, ranks []Rank) {
	t.printf("# Collective test starting: %s\n", c.Collective)
	t.printf("# nRanks %d minBytes %d maxBytes %d step: %s warmup iters: %d iters: %d agg iters: %d validation: %d\n",
		len(ranks), c.MinBytes, c.MaxBytes, c.step(), c.Warmup, c.Iters, c.Aggregate, c.Checks)
	t.printf("#\n# Using devices\n")
	for i, r := range ranks {
		t.printf("#  Rank %2d Pid %6d on %10s device %s [%s] %s\n", i, r.PID, r.Host, r.Device, r.PCI, r.Name)
	}
	if ranks[0].Simulated {
		t.printf("#\n# The devices are simulated: these figures are this machine's CPU and memory.\n")
	}
	if collectives[c.Collective].neverInPlace {
		t.printf("#\n# This operation is never in place: those columns repeat the others.\n")
	}
	t.printf(columnNames)
}

// row prints one size.
func (t table) row(results []Result) {
	outOfPlace, inPlace := results[0], results[len(results)-1]
	inPlace.Checked = inPlace.Checked && inPlace.InPlace
	t.printf("%12d  %12d  %8s  %6s  %6d%s%s\n", outOfPlace.Bytes, outOfPlace.Count, outOfPlace.Type, outOfPlace.Op, outOfPlace.Root, figures(outOfPlace), figures(inPlace))
}

func figures(r Result) string {
	wrong := "N/A"
	if r.Checked {
		wrong = strconv.FormatInt(r.Wrong, 10)
	}
	return fmt.Sprintf("  %7s  %6s  %6s  %6s", fit(r.TimeUS, 7), fit(r.AlgBW, 6), fit(r.BusBW, 6), wrong)
}

// fit drops decimals, from two, until the number fits its column.
func fit(value float64, width int) string {
	for decimals := 2; ; decimals-- {
		if text := strconv.FormatFloat(value, 'f', decimals, 64); len(text) <= width || decimals == 0 {
			return text
		}
	}
}

// end prints the footer. A run that did not finish has none, so that no script takes it for a pass.
func (t table) end(r *Report) {
	verdict := "OK"
	if r.Wrong() > 0 {
		verdict = "FAILED"
	}
	t.printf("# Out of bounds values : %d %s\n", r.Wrong(), verdict)
	var mean float64
	for _, result := range r.Results {
		mean += result.BusBW / float64(len(r.Results))
	}
	t.printf("# Avg bus bandwidth    : %.6g\n", mean)
}
