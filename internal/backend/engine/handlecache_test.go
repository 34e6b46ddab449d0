package engine

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/accelkit/accelkit/accel/driver"
)

func TestTheHandleCacheKeepsNeitherFailuresNorAnotherHandlesValue(t *testing.T) {
	var r handleCache[driver.Handle]
	looks := 0
	for _, h := range []driver.Handle{1, 1, 65, 1, 2, 1} {
		got, err := r.get(h, func() (driver.Handle, error) { looks++; return h, nil })
		assert.NoError(t, err)
		assert.Equal(t, h, got)
	}
	assert.Equal(t, 4, looks)
	for range 2 {
		_, err := r.get(3, func() (driver.Handle, error) { return 0, io.EOF })
		assert.ErrorIs(t, err, io.EOF)
	}
}
