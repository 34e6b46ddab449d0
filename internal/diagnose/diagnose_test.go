package diagnose_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/accelkit/accelkit/drivers/cuda"
	_ "github.com/accelkit/accelkit/drivers/hip"
	_ "github.com/accelkit/accelkit/drivers/mlu"
	"github.com/accelkit/accelkit/internal/backend/engine"
	"github.com/accelkit/accelkit/internal/diagnose"
	"github.com/accelkit/accelkit/internal/testing/double"
	"github.com/accelkit/accelkit/internal/testing/testenv"
	"github.com/accelkit/accelkit/registry"
)

func TestMain(m *testing.M) { os.Exit(testenv.Main(m)) }

// examine returns the findings, and their text with a line for each check.
func examine(t *testing.T, address string) (diagnose.Findings, string) {
	t.Helper()
	d, err := registry.Lookup(address)
	require.NoError(t, err)
	findings, err := diagnose.Examine(t.Context(), d, time.Minute)
	require.NoError(t, err)
	var text strings.Builder
	for _, c := range findings.Checks {
		assert.True(t, c.OK || c.Advice != "", "a failed check needs advice: %+v", c)
		fmt.Fprintln(&text, c.OK, c.Name+":", c.Detail)
	}
	return findings, text.String()
}

func TestEveryVendorOnTheDouble(t *testing.T) {
	for _, v := range double.Vendors {
		t.Run(v.Driver, func(t *testing.T) {
			t.Parallel()
			healthy := double.New(t, v, double.Config{Devices: 2})
			findings, text := examine(t, healthy.Address(""))
			assert.True(t, findings.Passed(), text)
			assert.Contains(t, text, "true devices: the library sees 2")
			assert.Regexp(t, `true collectives library: \w+ [0-9.]+ is `+healthy.Dir, text)
			assert.Regexp(t, `true run on \w+:1: .* ran a kernel`, text)

			findings, text = examine(t, strings.Replace(healthy.Address(":0"), "compiler="+healthy.Dir, "compiler=none", 1))
			assert.True(t, findings.Passed(), text)
			assert.Contains(t, text, "copied and verified memory")

			findings, text = examine(t, double.New(t, v, double.Config{Devices: -1}).Address(""))
			assert.False(t, findings.Passed())
			assert.Contains(t, text, "false devices: ")

			_, text = examine(t, double.New(t, v, double.Config{Without: []string{engine.KeyCollectives}}).Address(":0"))
			assert.Regexp(t, `false collectives library: no collectives: \w+ was not found: .*the path given`, text)

			crashing := double.New(t, v, double.Config{Crash: true})
			findings, text = examine(t, crashing.Address(""))
			assert.False(t, findings.Absent)
			assert.Regexp(t, `^false driver: .* while loading `+crashing.Dir+`/lib\S+: SIG`, text)
		})
	}
}

func TestFaultsOfACUDAInstallation(t *testing.T) {
	for want, config := range map[string]double.Config{
		"false versions: the driver is for CUDA 12.4, and cannot load what NVRTC 13": {Version: 12040},
		`false device 0: NVRTC .* no longer compiles for sm_50`:                      {Arch: "sm_50"},
		`false collectives library: .* lacks ncclSend`:                               {Without: []string{"ncclSend"}},
		`false devices: CUDA error\(803\)`:                                           {Failures: []double.Failure{{Function: "cuInit", Status: 803, From: 1, To: 9}}},
		`false run on cuda:0: CUDA error\(46\)`: {
			Failures: []double.Failure{{Function: "cuDevicePrimaryCtxRetain", Status: 46, From: 1, To: 9}},
		},
	} {
		d := double.New(t, double.CUDA, config)
		// Unless it is named, an NVRTC that is newer than the driver is not looked for.
		_, text := examine(t, strings.Replace(d.Address(":0"), "compiler="+d.Dir, "compiler="+d.Dir+"/libnvrtc.so.13", 1))
		assert.Regexp(t, want, text)
	}
}

func TestAnEmptyVariableIsNamedAsTheCause(t *testing.T) {
	t.Setenv("CUDA_VISIBLE_DEVICES", "")
	_, text := examine(t, double.New(t, double.CUDA, double.Config{}).Address(""))
	assert.Contains(t, text, `false visibility: CUDA_VISIBLE_DEVICES="" hides every device`)
	assert.Contains(t, text, "CUDA_ERROR_NO_DEVICE")
}
