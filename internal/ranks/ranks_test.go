package ranks

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestList(t *testing.T) {
	assert.Equal(t, "rank 3", List([]int{3}))
	assert.Equal(t, "ranks 1, 2, 3", List([]int{1, 2, 3}))
	assert.Equal(t, "ranks 0, 1, 3-62", List(Where(63, func(r int) bool { return r != 2 })))
}
