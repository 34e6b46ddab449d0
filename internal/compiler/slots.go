package compiler

import (
	"context"
	"runtime"

	"github.com/accelkit/accelkit/accel/status"
)

// slots has a token for each compilation that is running in this process.
var slots = make(chan struct{}, max(2, runtime.GOMAXPROCS(0)))

// AcquireSlot waits until a core is free for a compilation, or ctx ends. A type check and a vendor's
// compiler cannot be stopped, so this bounds the time and memory that cancelled loads can still take.
func AcquireSlot(ctx context.Context) (release func(), err error) {
	select {
	case slots <- struct{}{}:
		return func() { <-slots }, nil
	case <-ctx.Done():
		return nil, status.From(ctx.Err())
	}
}
