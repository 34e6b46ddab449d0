package plugin

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// TestReleasedPluginsAreStartedAlike holds what a plugin of protocol 1 expects to find when it starts. Never change it.
func TestReleasedPluginsAreStartedAlike(t *testing.T) {
	assert.Equal(t,
		[]any{3, 4, "ACCEL_PLUGIN", "ACCEL_PLUGIN_LOG", "ACCEL_PLUGIN_COOKIE", "accelkit driver"},
		[]any{lifelineFD, handshakeFD, nameVar, levelVar, handshake.MagicCookieKey, handshake.MagicCookieValue})
}

// TestReleasedPluginsReadTheSameMetadata holds the keys by which a context crosses. Never change it.
func TestReleasedPluginsReadTheSameMetadata(t *testing.T) {
	assert.Equal(t, []string{"accel-call", "accel-timeout"}, []string{callKey, timeoutKey})
}
