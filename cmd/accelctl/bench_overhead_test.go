package main

import (
	"encoding/csv"
	"encoding/json"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/accelkit/accelkit/cmd/accelctl/internal/bench/overhead"
)

// figures WANT COMMAND [ARG]... runs accelctl bench overhead --json, and checks what is true on
// a machine of any speed: that it gives exactly the figures in the file WANT, in their
// units, that each is physically possible, and that together they fit in the time of the run.
func figures(ts *testscript.TestScript, _ bool, args []string) {
	want, err := csv.NewReader(strings.NewReader(ts.ReadFile(args[0]))).ReadAll()
	ts.Check(err)
	start := time.Now()
	ts.Check(ts.Exec(args[1], args[2:]...))
	elapsed := time.Since(start).Seconds()

	var doc struct{ Results []overhead.Result }
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &doc))
	if len(doc.Results) != len(want) {
		ts.Fatalf("got %d figures, want %d", len(doc.Results), len(want))
	}
	var claimed float64
	for i, r := range doc.Results {
		if r.Name != want[i][0] || r.Unit != want[i][1] || r.InProcess == nil {
			ts.Fatalf("got %+v, want %s in %s, through the plugin and in process", r, want[i][0], want[i][1])
		}
		work, err := strconv.ParseFloat(want[i][2], 64)
		ts.Check(err)
		for _, value := range []float64{r.Plugin, *r.InProcess} {
			seconds, possible := sampleTime(value, r.Unit, work)
			if !possible {
				ts.Fatalf("%s cannot be %v %s", r.Name, value, r.Unit)
			}
			// A figure is the median of three or more samples, so two took at least this long.
			claimed += 2 * seconds
		}
	}
	if claimed > elapsed {
		ts.Fatalf("the figures account for %.3fs, but the run took %.3fs", claimed, elapsed)
	}
}

// sampleTime returns the seconds that a sample of work calls or bytes took, according to
// its figure. The bounds on what is possible catch a figure that is off by a thousand.
func sampleTime(value float64, unit string, work float64) (seconds float64, possible bool) {
	switch unit {
	case "us":
		return value * work / 1e6, value >= 0.005
	case "ms":
		return value * work / 1e3, value >= 0.001
	case "GB/s":
		return work / value / 1e9, value > 0 && value <= 1000
	}
	// An idle device may take no processor time at all.
	return 0, value >= 0 && value <= 100*float64(runtime.NumCPU())
}
