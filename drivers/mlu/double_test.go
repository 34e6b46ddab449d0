package mlu_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	_ "github.com/accelkit/accelkit/drivers/mlu"
	"github.com/accelkit/accelkit/internal/double"
)

func TestMain(m *testing.M) { os.Exit(double.Main(m)) }

func TestConformanceOnTheDouble(t *testing.T) {
	t.Parallel()
	skipped := double.Conform(t, double.New(t, double.MLU, double.Config{}).Address(":1"))
	assert.ElementsMatch(t, []string{"kernel/host-buffers", "kernel/float64", "kernel/atomics32", "kernel/atomics64",
		"kernel/atomics-float64", "kernel/example/histogram"}, skipped)
}

func BenchmarkLaunch(b *testing.B) { double.BenchmarkLaunch(b, double.MLU) }
