package ranks

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestList(t *testing.T) {
	assert.Equal(t, "rank 3", List([]int{3}))
	assert.Equal(t, "ranks 1, 2, 3", List([]int{1, 2, 3}))
	assert.Equal(t, "ranks 0, 1, 3-62", List(Where(63, func(r int) bool { return r != 2 })))
	assert.Regexp(t, `^ranks 0, 2, .*, 62 and 2016 more$`, List(Where(4096, func(r int) bool { return r%2 == 0 })))
}

func TestContrast(t *testing.T) {
	sent := []string{"sent 4", "sent 4", "sent 5", "sent 6"}
	did := func(r int) string { return sent[r] }
	assert.Empty(t, Contrast(2, did, did))
	assert.Equal(t, "ranks 0, 1 sent 4, but rank 2 sent 5, and rank 3 sent 6", Contrast(4, did, did))
}
