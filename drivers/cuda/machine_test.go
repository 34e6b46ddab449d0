package cuda

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/internal/backend/engine"
	"github.com/accelkit/accelkit/internal/native"
)

func TestMismatches(t *testing.T) {
	for _, tc := range []struct {
		file, module string
		nvrtc        engine.Version
		want         string
	}{
		{"lib/libcuda.so.570.86.10", "570.86.10", engine.Version{12, 9}, ""},
		{"lib/libcuda.so.570.86.10", "", engine.Version{11, 8}, ""},
		{"compat/libcuda.so.570.86.10", "535.54.03", nil, ""},
		{"lib/libcuda.so", "535.54.03", nil, ""},
		{"lib/libcuda.so.570.86.10", "535.54.03", nil, "libcuda is of release 570.86.10, and the kernel module of 535.54.03"},
		{"lib/libcuda.so.570.86.10", "570.86.10", engine.Version{13, 0}, "the driver is for CUDA 12.8, and cannot load what NVRTC 13.0 compiles"},
	} {
		file, link := filepath.Join(t.TempDir(), tc.file), filepath.Join(t.TempDir(), "libcuda.so.1")
		require.NoError(t, os.Mkdir(filepath.Dir(file), 0o700))
		require.NoError(t, os.WriteFile(file, nil, 0o600))
		require.NoError(t, os.Symlink(file, link))
		var found string
		for _, check := range mismatches(engine.Installed{
			KernelModule: tc.module,
			Runtime:      engine.Library{File: &native.Library{Path: link}, Version: engine.Version{12, 8}},
			Compiler:     engine.Library{Version: tc.nvrtc},
		}) {
			found += check.Detail
		}
		assert.Equal(t, tc.want, found, "%+v", tc)
	}
}
