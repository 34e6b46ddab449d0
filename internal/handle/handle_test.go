package handle_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/handle"
)

func TestAHandleIsNeverReused(t *testing.T) {
	var table handle.Table[string]
	first := table.Add("a")
	assert.Equal(t, "a", table.Remove(first))
	reserved, second := table.Reserve(), table.Add("b")
	assert.Equal(t, []driver.Handle{1, 2, 3}, []driver.Handle{first, reserved, second})
	assert.Empty(t, table.Get(first))
	assert.Empty(t, table.Remove(reserved))
	assert.Equal(t, "b", table.Get(second))
	assert.Equal(t, 1, table.Len())
}

func TestObjectsAreListedOldestFirst(t *testing.T) {
	var table handle.Table[any]
	for _, o := range []any{5, "a", 4, 3, "b", 2, 1} {
		table.Add(o)
	}
	assert.Equal(t, []int{5, 4, 3, 2, 1}, handle.All[int](&table))
	assert.Equal(t, []any{"a", 3}, table.RemoveFunc(func(o any) bool { return o == 3 || o == "a" }))
	assert.Equal(t, []any{5, 4, "b", 2, 1}, table.RemoveAll())
	assert.Zero(t, table.Len())
}

func TestBuildStoresNothingOnFailureOrAfterClose(t *testing.T) {
	var table handle.Table[driver.Handle]
	itself := func(h driver.Handle) (driver.Handle, error) { return h, nil }
	refused := errors.New("refused")
	_, err := table.Build(func(driver.Handle) (driver.Handle, error) { return 0, refused })
	require.ErrorIs(t, err, refused)
	h, err := table.Build(itself)
	require.NoError(t, err)

	assert.True(t, table.Close())
	assert.False(t, table.Close())
	_, err = table.Build(itself)
	require.ErrorIs(t, err, handle.ErrClosed)
	assert.Equal(t, []driver.Handle{h}, table.RemoveAll())
}
