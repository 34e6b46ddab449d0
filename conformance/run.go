package conformance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
)

// unwindTime is how long a case that has run out of time gets to say what it was waiting for.
const unwindTime = 500 * time.Millisecond

// run runs one case on a device of its own.
func (s *suite) run(ctx context.Context, c testCase, info accel.Info) Result {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	t := &trial{ctx: ctx, suite: s, listed: info}

	var skipped string
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer t.catchPanic()
		t.dev = t.open(info.Index)
		t.info = t.dev.Info()
		if skipped = t.absent(c.needs); skipped == "" {
			t.stream = t.newStream()
			c.run(t)
		}
	}()
	result := Result{Name: c.name, Device: info.ID, Result: Pass}
	select {
	case <-ended:
	case <-ctx.Done():
		select {
		case <-ended:
		case <-time.After(unwindTime):
			t.fail("it did not return")
		}
	}
	hung := ctx.Err() != nil
	t.cleanUp()

	if failure := t.firstFailure(); failure != "" {
		if result.Result, result.Detail = Fail, failure; hung {
			result.Detail = fmt.Sprintf("hung for %v: %s", s.timeout, failure)
		}
	} else if skipped != "" {
		result.Result, result.Detail = Skip, skipped
	}
	result.Seconds = time.Since(began).Seconds()
	return result
}

// absent returns why a case must be skipped, or "".
func (t *trial) absent(needs []accel.Feature) (why string) {
	for _, f := range needs {
		if t.info.Has(f) {
			continue
		}
		lack := "the device lacks the feature " + string(f)
		if advice := t.info.Missing[f]; advice != "" {
			lack += ": " + advice
		}
		if slices.Contains(t.suite.required, f) {
			t.failf("required, but %s", lack)
		}
		if probe := probes[f]; probe != nil && why == "" {
			t.wantCode("using the absent feature "+string(f), probe(t), status.Unsupported)
		}
		if why == "" {
			why = lack
		}
	}
	return why
}
