package engine

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
)

func TestAFreeGetsInBetweenOperationsThatNeverPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ops inflight
		ops.changed.L = &ops.mu
		busy, other := new(comm), new(comm)
		ops.begin(operation{comm: busy})

		freeing := make(chan struct{})
		go ops.whenIdle(func() { freeing <- struct{}{} })
		synctest.Wait()
		go ops.begin(operation{comm: busy})
		synctest.Wait()
		assert.Len(t, ops.of(busy), 1, "the next one must wait for the first anyway")

		// The first one's peer may be waiting for either of these.
		for _, op := range []operation{{comm: other}, {comm: busy, stream: new(stream), signal: new(Memory).Whole()}} {
			ops.begin(op)
			ops.end(op.comm, op.stream)
		}

		ops.end(busy, nil)
		go ops.begin(operation{comm: other})
		synctest.Wait()
		assert.Empty(t, append(ops.of(busy), ops.of(other)...), "nothing begins during the free")
		<-freeing
		synctest.Wait()
		assert.Len(t, append(ops.of(busy), ops.of(other)...), 2)
	})
}
