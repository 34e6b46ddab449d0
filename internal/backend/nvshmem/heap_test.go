package nvshmem

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheHeapGrowsOnlyForABlockThatFitsNoGap(t *testing.T) {
	t.Setenv("NVSHMEM_CUMEM_GRANULARITY", "0.25G")
	t.Setenv("NVSHMEM_MAX_MEMORY_PER_GPU", "2048m")
	const mib, base = 1 << 20, 0x7f00_0020_0000
	h := newHeapModel()
	h.locate(base+16*mib, func(address uintptr) bool { return address >= base })
	h.add(base+16*mib, 100*mib)
	h.add(base+116*mib, 100*mib)
	growth := func(size int64) []any {
		bytes, allowed := h.growth(size)
		return []any{int(bytes / mib), allowed}
	}
	assert.Equal(t, []any{0, true}, growth(40*mib))
	assert.Equal(t, []any{256, true}, growth(40*mib+1))
	h.remove(base + 16*mib)
	assert.Equal(t, []any{0, true}, growth(100*mib))
	assert.Equal(t, []any{512, true}, growth(257*mib))
	assert.Equal(t, []any{1536, false}, growth(1500*mib))
	assert.Equal(t, false, growth(math.MaxInt64)[1])

	t.Setenv("NVSHMEM_DISABLE_CUDA_VMM", "1")
	h = newHeapModel()
	assert.Equal(t, []any{0, true}, growth(1500*mib))
}
