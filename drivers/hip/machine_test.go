package hip

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/accelkit/accelkit/internal/backend/engine"
	"github.com/accelkit/accelkit/internal/native"
)

func TestACompilerNewerThanTheRuntime(t *testing.T) {
	in := engine.Installed{Runtime: engine.Library{Version: engine.Version{6, 3}}}
	assert.Empty(t, mismatches(in))
	for path, faults := range map[string]int{"/a/libhiprtc.so": 0, "/a/libhiprtc.so.6.3.6": 0, "/a/libhiprtc.so.7": 1} {
		in.Compiler.File = &native.Library{Path: path}
		assert.Len(t, mismatches(in), faults, path)
	}
}
