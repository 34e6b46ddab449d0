package stress

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhoIsSlow(t *testing.T) {
	device := func(model string, micros ...time.Duration) Result {
		r := Result{Name: model}
		for i, n := range micros {
			r.Probes = append(r.Probes, Probe{Name: []string{copyProbe, "short", "middling", "long"}[i], Time: n * time.Microsecond})
		}
		return r
	}
	usual := device("A", 200, 10, 50, 400)
	for name, tc := range map[string]struct {
		device Result
		want   string
	}{
		"as its peers":        {usual, ""},
		"throttled":           {device("A", 200, 15, 100, 880), "long takes 880µs, which is 2.2 times its peers' median of 400µs"},
		"too slow to go on":   {device("A", 200, 100, 500), "middling takes 500µs, which is 10.0 times its peers' median of 50µs"},
		"interrupted":         {device("A", 200, 10, 50, 13000), ""},
		"by a few µs":         {device("A", 200, 60, 50, 400), ""},
		"sharing a bus":       {device("A", 450, 10, 50, 400), ""},
		"on a narrow bus":     {device("A", 900, 10, 50, 400), "a copy from the host takes 900µs, which is 4.5 times its peers' median of 200µs"},
		"of a slower model B": {device("B", 2000, 100, 500), ""},
	} {
		slow, _ := (&Report{Devices: []Result{tc.device, usual, usual}}).compareSpeed(0)
		assert.Equal(t, tc.want, slow, name)
	}
}
