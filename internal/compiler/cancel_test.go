package compiler_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/compiler"
)

// endingContext is cancelled once it has been asked so many times.
type endingContext struct {
	context.Context
	left *int
}

func (c endingContext) Err() error {
	if *c.left--; *c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestACompilationStopsAtTheNextStep(t *testing.T) {
	source := goSource("k.go", header+"func K(t kernel.Thread, x []int32) {\n"+strings.Repeat("x[0] += x[1]\n", 5000)+"}")
	for steps := 0; ; steps++ {
		left := steps
		_, err := compiler.CompileContext(endingContext{t.Context(), &left}, []driver.Source{source})
		if err == nil {
			assert.Greater(t, steps, 4, "it asks between its phases, and as it lowers")
			return
		}
		require.ErrorIs(t, err, status.Canceled)
	}
}
