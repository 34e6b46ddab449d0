package sim

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMemoryLeavesAQuarantinedBlock(t *testing.T) {
	const size = alignment
	a, err := newArena(3 * size)
	require.NoError(t, err)
	defer a.close()
	old, err := a.newBlock(size)
	require.NoError(t, err)
	m, writesEnded := &memory{size: size, bytes: old.bytes, block: old}, make(chan struct{})
	m.bytes[5] = 1
	old.quarantine(writesEnded)

	m.inUse.RLock()
	assert.False(t, m.leave(old, nil), "a command uses it")
	m.inUse.RUnlock()
	rest, err := a.newBlock(2 * size)
	require.NoError(t, err)
	assert.False(t, m.leave(old, nil), "the device is full")
	rest.release()
	require.True(t, m.leave(old, nil))
	old.bytes[5] = 2
	assert.EqualValues(t, 1, m.bytes[5])

	m.release()
	assert.EqualValues(t, 2*size, a.freeBytes())
	close(writesEnded)
	assert.Eventually(t, func() bool { return a.freeBytes() == 3*size }, time.Minute, time.Millisecond)
}
