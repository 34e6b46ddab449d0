//go:build linux

package isolation

import (
	"context"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/internal/testing/testenv"
	"github.com/accelkit/accelkit/registry"
)

func TestAPluginMayPrintAnyJSON(t *testing.T) {
	var log lockedBuffer
	dev := open(t, "probe", accel.WithLogger(hclog.New(&hclog.LoggerOptions{Output: &log, Level: hclog.Debug})))
	for _, line := range []string{`{"@timestamp":1767016139}`, `{"@message":7,"@level":"info"}`, `{"@level":null}`, `[]`} {
		ask(t, dev, "print "+line+"\n")
		testenv.Await(t, line, func() bool { return log.has(line) })
	}
	require.NoError(t, dev.Err())
}

func TestACancelledOpenLogsNothing(t *testing.T) {
	var log lockedBuffer
	logger := accel.WithLogger(hclog.New(&hclog.LoggerOptions{Output: &log, Level: hclog.Warn}))
	// The limit climbs through every stage of a start, until one is complete.
	for limit := 100 * time.Microsecond; ; limit += limit / 8 {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		dev, err := registry.Open(ctx, "sim", logger)
		if cancel(); err == nil {
			require.NoError(t, dev.Close())
			break
		}
	}
	assert.False(t, log.has("["), "something was logged")
}
