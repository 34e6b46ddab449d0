package examplekernels_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/examples/kernels"
	"github.com/accelkit/accelkit/internal/compiler"
	"github.com/accelkit/accelkit/internal/testing/examplekernels"
	"github.com/accelkit/accelkit/registry"

	_ "github.com/accelkit/accelkit/drivers/sim"
)

func TestEveryExampleKernelIsLaunched(t *testing.T) {
	module, err := compiler.Compile(kernels.Sources())
	require.NoError(t, err)
	var launched []string
	for _, example := range examplekernels.Suites() {
		for _, l := range example.Launches() {
			launched = append(launched, l.Name())
		}
	}
	for _, k := range module.Kernels {
		assert.Contains(t, launched, k.Name)
	}
}

func TestTheStrictSimulatorAgreesWithGo(t *testing.T) {
	dev, err := registry.Open(t.Context(), "sim:0,inprocess=1")
	require.NoError(t, err)
	defer func() { assert.NoError(t, dev.Close()) }()
	s, err := dev.NewStream()
	require.NoError(t, err)
	for _, example := range examplekernels.Suites() {
		module, err := dev.Load(t.Context(), example.Sources...)
		require.NoError(t, err)
		for _, l := range example.Launches() {
			assert.NoError(t, l.Check(func(args []any) error { return l.Run(t.Context(), s, module, args) }))
		}
	}
}
