package conformance

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
)

func TestAFailedCaseFreesItsHostMemory(t *testing.T) {
	s, err := prepare(t.Context(), "sim:0", nil)
	require.NoError(t, err)
	var host *accel.HostBuffer[int32]
	result := s.run(t.Context(), testCase{run: func(t *trial) {
		host = allocHost[int32](t, t.dev, 1)
		t.failf("on purpose")
	}}, s.targets[0])
	require.Equal(t, "on purpose", result.Detail)
	assert.Empty(t, host.Data())
}
