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
	result := s.run(t.Context(), testCase{run: func(t *caseRun) {
		host = allocHost[int32](t, t.dev, 1)
		t.failf("on purpose")
	}}, s.targets[0])
	require.Equal(t, "on purpose", result.Detail)
	assert.Empty(t, host.Data())
}

func TestACasesPanicSaysWhere(t *testing.T) {
	s, err := prepare(t.Context(), "sim:0,inprocess=1", nil)
	require.NoError(t, err)
	result := s.run(t.Context(), testCase{run: func(t *caseRun) { _ = t.suite.all[99] }}, s.targets[0])
	assert.Regexp(t, `^panic: .* \(at conformance/run_test.go:\d+, called from conformance/run.go:\d+\)$`, result.Detail)
}

func TestTheGistOfAPluginsOutput(t *testing.T) {
	const crash = `SIGSEGV: segmentation violation
goroutine 0 gp=0x1 m=3 mp=0x2 [idle]:
goroutine 7 gp=0x3 m=3 mp=0x2 [syscall]:
runtime.cgocall(0x4, 0x5)
	runtime/cgocall.go:167 +0x4b fp=0x6 sp=0x7 pc=0x8
github.com/ebitengine/purego.SyscallN(0x9, {0xa, 0x3, 0x3})
	github.com/ebitengine/purego@v0.11.3/syscall.go:57 +0x1
example.com/acme.(*card).launch(...)
	/src/acme/card.go:12
goroutine 1 gp=0xb m=nil [select]:
main.main()
	/src/acme/main.go:3 +0x1`
	for output, want := range map[string]string{
		"":                  "lost: no power",
		"warm\nno power":    "lost: no power",
		"warm\nfan stopped": "lost: no power (the plugin last printed: fan stopped)",
		crash:               "lost: no power (at acme/card.go:12)",
	} {
		assert.Equal(t, want, withGist("lost: no power", output))
	}
}
