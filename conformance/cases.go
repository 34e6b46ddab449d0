package conformance

import (
	"slices"

	"github.com/accelkit/accelkit/accel"
)

// testCase is one rule that a driver must keep.
type testCase struct {
	name  string
	needs []accel.Feature
	run   func(t *trial)
}

// allCases is the suite, in the order that it runs.
func allCases() []testCase {
	return slices.Concat(
		deviceCases,
		memoryCases,
		streamCases,
		eventCases,
		poolCases,
		graphCases,
	)
}

// probes try a feature on a device whose Info does not list it, and return the
// error, which must be Unsupported. A feature that no call asks for has none.
var probes = map[accel.Feature]func(t *trial) error{
	accel.FeatureKernels: func(t *trial) error {
		_, err := t.dev.Load(t.ctx, accel.Go("empty.go", emptyKernel))
		return err
	},
}

const emptyKernel = `package kernels

import "github.com/accelkit/accelkit/accel/kernel"

func Empty(t kernel.Thread) {}
`
