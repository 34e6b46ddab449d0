package vendors

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/drivers/cuda"
	"github.com/accelkit/accelkit/drivers/hip"
	"github.com/accelkit/accelkit/drivers/mlu"
	"github.com/accelkit/accelkit/internal/backend/engine"
	"github.com/accelkit/accelkit/internal/testing/testenv"
)

func TestABrokenRuntimeIsExplained(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		driver               driver.Driver
		symbol, old, release string
	}{
		"cuda": {cuda.Driver(), "cuInit", "int cuDriverGetVersion(int *v) { *v = 10020; return 0; }", "10.2"},
		"hip":  {hip.Driver(), "hipRuntimeGetVersion", "int hipRuntimeGetVersion(int *v) { *v = 40500000; return 0; }", "4.5"},
		"mlu":  {mlu.Driver(), "cnInit", "int cnGetLibVersion(int *a, int *b, int *c) { *a = 0; *b = 9; *c = 1; return 0; }", "0.9.1"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			// A download that stopped early has a good header, and the loader would map what is not there.
			whole, err := os.ReadFile(testenv.Library(t, dir+"/libwhole.so", "int x = 1;"))
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(dir+"/libcut.so", whole[:2000], 0o600))

			for path, want := range map[string]string{
				dir + "/absent":      "was not found: no lib",
				dir + "/libcut.so":   "it is cut short",
				dir + "/libwhole.so": "libwhole.so lacks " + tc.symbol,
				testenv.Library(t, dir+"/libold.so", tc.old): tc.release,
			} {
				o := options(engine.KeyRuntime, path)
				_, err := tc.driver.Devices(t.Context(), o)
				require.ErrorIs(t, err, status.Unavailable)
				assert.ErrorContains(t, err, want)
				assert.ErrorContains(t, err, filepath.Base(path))

				check := diagnose(t, tc.driver, o)["runtime library"]
				assert.False(t, check.OK)
				assert.Contains(t, check.Detail, want)
			}
		})
	}
}
