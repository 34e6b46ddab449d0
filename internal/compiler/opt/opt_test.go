package opt_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/compiler"
	"github.com/accelkit/accelkit/internal/compiler/ir"
)

// compile returns the module of a file whose text, after its imports, starts on line 1.
func compile(t *testing.T, text string) *ir.Module {
	t.Helper()
	text = `package k; import "github.com/accelkit/accelkit/accel/kernel"; ` + text
	m, err := compiler.Compile([]driver.Source{{Format: driver.FormatGo, Name: "k.go", Data: []byte(text)}})
	require.NoError(t, err)
	return m
}
