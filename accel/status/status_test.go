package status_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/status"
)

var table = status.Table{Family: "cuda", Rows: []status.Row{
	{Number: 0, Name: "CUDA_SUCCESS", Code: status.OK},
	{Number: 2, Name: "CUDA_ERROR_OUT_OF_MEMORY", Code: status.OutOfMemory, Transient: true},
	{Number: 2, Name: "AN_OLDER_NAME", Code: status.OutOfMemory},
	{Number: 600, Name: "CUDA_ERROR_NOT_READY", Code: status.InProgress},
	{Number: 700, Name: "CUDA_ERROR_ILLEGAL_ADDRESS", Code: status.KernelFault, Text: "a bad address"},
}}

func ExampleError() {
	e := status.From(table.Err(700))
	e.Op, e.Device, e.Host, e.PID = "launch Saxpy", "cuda:0", "node7", 4121
	e.Site = status.Site{File: "/src/train.go", Line: 41}
	fmt.Println(e)
	fmt.Println(errors.Is(e, status.KernelFault), e.Fatal)
	// Output:
	// train.go:41: launch Saxpy on cuda:0 (node7, pid 4121): kernel fault: CUDA error(700), CUDA_ERROR_ILLEGAL_ADDRESS: a bad address
	// true true
}

func TestATableTranslates(t *testing.T) {
	assert.NoError(t, table.Err(0))
	assert.NoError(t, table.Err(600), "in progress is not a failure")
	assert.EqualError(t, table.Err(2), "out of memory: CUDA error(2), CUDA_ERROR_OUT_OF_MEMORY")
	assert.True(t, status.From(table.Err(2)).Transient)
	assert.EqualError(t, table.Err(-5), "unknown: CUDA error(-5)")
	assert.ErrorIs(t, table.Errorf(0, "taken for a failure"), status.Internal)
}

func TestWrapGivesANativeStatus(t *testing.T) {
	fault := status.Errorf(status.KernelFault, "k.go:3: %w", io.EOF)
	fault.Advice = "Check the index."
	e := table.Wrap(700, fault)
	assert.EqualError(t, e, "kernel fault: CUDA error(700), CUDA_ERROR_ILLEGAL_ADDRESS: a bad address: k.go:3: EOF")
	assert.Equal(t, fault.Advice, e.Advice)
	assert.ErrorIs(t, e, io.EOF)
	assert.Empty(t, fault.Family)

	assert.True(t, table.Wrap(2, io.EOF).Transient)
	for _, none := range []error{nil, (*status.Error)(nil)} {
		assert.Equal(t, table.Err(700), error(table.Wrap(700, none)))
	}
}

func TestOf(t *testing.T) {
	for want, err := range map[status.Code]error{
		status.OK:          nil,
		status.Unknown:     io.EOF,
		status.OutOfMemory: fmt.Errorf("loading: %w", table.Err(2)),
		status.Remote:      fmt.Errorf("bare: %w", status.Remote),
		status.Timeout:     context.DeadlineExceeded,
		status.Canceled:    errors.Join(io.EOF, context.Canceled),
	} {
		assert.Equal(t, want, status.Of(err))
	}
}

func TestIsMatchesTheCodeTheContextAndTheCause(t *testing.T) {
	err := status.Errorf(status.Timeout, "reading: %w", io.EOF)
	for _, target := range []error{status.Timeout, context.DeadlineExceeded, io.EOF} {
		assert.ErrorIs(t, err, target)
	}
	assert.NotErrorIs(t, err, context.Canceled)
	assert.NotErrorIs(t, err, status.Unknown)
}

func TestFromCopiesAndKeepsTheWordsAround(t *testing.T) {
	original := table.Errorf(700, "thread 3")
	copied := status.From(fmt.Errorf("rank 1: %w", original))
	assert.Equal(t, "rank 1: a bad address: thread 3", copied.Text)
	assert.Equal(t, "a bad address: thread 3", original.Text)
	assert.Equal(t, 700, copied.Number)
	assert.Nil(t, status.From(nil))
}

func TestAMessageIsOneLine(t *testing.T) {
	err := status.Errorf(status.CompileFailed, "k.cu(3): error\r\n\n   k.cu(9): error\n")
	assert.EqualError(t, err, "compile failed: k.cu(3): error; k.cu(9): error")
	assert.Equal(t, "k.cu(3): error; k.cu(9): error", err.Reason())
}

func TestEveryCodeSurvivesJSON(t *testing.T) {
	for code := status.Unknown; code <= status.Internal; code++ {
		text, err := json.Marshal(code)
		require.NoError(t, err)
		assert.Regexp(t, `^"[a-z-]+"$`, string(text))
		var back status.Code
		require.NoError(t, json.Unmarshal(text, &back))
		assert.Equal(t, code, back)
	}
	assert.Equal(t, "out-of-memory", status.OutOfMemory.String())
	later := status.OK
	require.NoError(t, later.UnmarshalText([]byte("on-fire")))
	assert.Equal(t, status.Unknown, later)
}
