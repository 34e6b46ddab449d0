package hip_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/accelkit/accelkit/conformance"
	_ "github.com/accelkit/accelkit/drivers/hip"
	"github.com/accelkit/accelkit/internal/testing/double"
	"github.com/accelkit/accelkit/internal/testing/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.Main(m)) }

func TestConformanceOnTheDouble(t *testing.T) {
	testenv.MostlyCompilesC(t)
	t.Parallel()
	skipped := double.Conform(t, double.New(t, double.HIP, double.Config{}).Address(":1"))
	assert.Empty(t, slices.DeleteFunc(skipped, func(name string) bool { return strings.HasPrefix(name, "symmetric/") }))
}

// The double's usual architecture has wavefronts of 64.
func TestWavefrontsOf32OnHIP5(t *testing.T) {
	testenv.MostlyCompilesC(t)
	t.Parallel()
	hip5 := double.Config{Arch: "gfx1100", Version: 50221153, Without: []string{"hipGetDevicePropertiesR0600"}}
	skipped := double.Conform(t, double.New(t, double.HIP, hip5).Address(":0"), conformance.WithRun(regexp.MustCompile(`^(device/info|kernel/groups)$`)))
	assert.Empty(t, skipped)
}

func BenchmarkLaunch(b *testing.B) { double.BenchmarkLaunch(b, double.HIP) }
