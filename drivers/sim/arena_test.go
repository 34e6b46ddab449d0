package sim

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestArenaNeverOverlapsAndAlwaysHeals(t *testing.T) {
	const limit = 1 << 20
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		a, err := newArena(limit)
		require.NoError(t, err)
		var live []extent
		free := func(i int) {
			e := live[i]
			// Discarding a neighbour's pages, or overlapping it, would have changed these.
			require.Equal(t, [2]byte{byte(e.size) | 1, byte(e.size) | 1}, [2]byte{a.bytes[e.offset], a.bytes[e.end()-1]})
			a.free(e.offset, e.size)
			live = slices.Delete(live, i, i+1)
		}
		for range 60 {
			size := random.Int64N(150_000) - 50_000
			if size <= 0 && len(live) > 0 {
				free(int(-size) % len(live))
			} else if offset, err := a.alloc(max(size, 1)); err == nil {
				e := extent{offset, max(size, 1)}
				require.Zero(t, offset%alignment)
				a.bytes[e.offset], a.bytes[e.end()-1] = byte(e.size)|1, byte(e.size)|1
				live = append(live, e)
			}
		}
		for len(live) > 0 {
			free(0)
		}
		require.Equal(t, []extent{{0, 2 * limit}}, a.freeList)
		require.EqualValues(t, limit, a.freeBytes())
		a.close()
	}
}
