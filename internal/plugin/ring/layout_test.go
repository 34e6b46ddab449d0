package ring

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestReleasedLayoutKeepsItsPlaces holds where programs and plugins of layout 1 look. Never change its numbers.
func TestReleasedLayoutKeepsItsPlaces(t *testing.T) {
	const reports = 266240 // where the second pipe begins
	program, plugin := pair(t)
	require.Len(t, program.mapping, 2*reports)
	require.NoError(t, write(program, false, []byte("command")))
	require.NoError(t, write(plugin, false, []byte("report")))
	for start, want := range map[int]string{0: "command", reports: "report"} {
		pipe := program.mapping[start:]
		assert.Equal(t, want, string(pipe[4096:][:binary.NativeEndian.Uint64(pipe)]))
	}
	assert.Equal(t, []int{128, 256, 260, 264, 384}, []int{consumedAt, bellAt, watchedAt, ignoredAt, heartbeatAt})
}
