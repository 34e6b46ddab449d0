package callsite

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/accelkit/accelkit/accel/status"
)

func helper() *status.Site { return OfCaller() }

//go:noinline
func stubbornHelper() *status.Site { return OfCaller() }

func inlined() *status.Site { return helper() }

//go:noinline
func outOfLine() *status.Site { return helper() }

//go:noinline
func twiceOutOfLine() *status.Site { return stubbornHelper() }

type generic[T any] struct{}

//go:noinline
func (generic[T]) Method() *status.Site { return helper() }

var (
	methodValue                                        = generic[int]{}.Method
	behindInterface interface{ Method() *status.Site } = &generic[string]{}
)

func here() status.Site {
	_, file, line, _ := runtime.Caller(1)
	return status.Site{File: file, Line: line}
}

func TestEveryWayOfCallingGivesTheCallersLine(t *testing.T) {
	for range 3 { // unwound, then found in each cache
		assert.Equal(t, here(), *inlined())
		assert.Equal(t, here(), *inlined())
		assert.Equal(t, here(), *outOfLine())
		assert.Equal(t, here(), *outOfLine())
		assert.Equal(t, here(), *twiceOutOfLine())
		assert.Equal(t, here(), *twiceOutOfLine())
		assert.Equal(t, here(), *methodValue())
		assert.Equal(t, here(), *methodValue())
		assert.Equal(t, here(), *behindInterface.Method())
		assert.Equal(t, here(), *behindInterface.Method())
	}
}

func TestALineIsAlwaysTheSamePointer(t *testing.T) {
	var sites [3]*status.Site
	for i := range sites {
		sites[i] = outOfLine()
	}
	assert.Same(t, sites[0], sites[2])
}

func BenchmarkOfCaller(b *testing.B) {
	for b.Loop() {
		outOfLine()
	}
}
