package goroutine

import (
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

// The runtime reuses the descriptor of a goroutine that has ended.
func TestNoTwoGoroutinesHaveOneID(t *testing.T) {
	seen := map[uint64]bool{ID(): true}
	for range 100 {
		var one sync.WaitGroup
		one.Go(func() {
			assert.Equal(t, idFromTrace(), ID())
			seen[ID()] = true
		})
		one.Wait()
	}
	assert.Len(t, seen, 101)
}

func TestTheDescriptorIsReadWhereItCanBe(t *testing.T) {
	_, found := idOffset()
	assert.Equal(t, runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64", found)
}
