package driver

import "context"

// SymmetricAllocator is a Communicator whose ranks can address each other's memory.
// Every rank makes the same calls in the same order, with the same sizes.
type SymmetricAllocator interface {
	// AllocSymmetric returns device memory that any command can use, and that
	// names its counterpart on another rank in a Put or a Get. The
	// communicator's collectives have all ended.
	AllocSymmetric(ctx context.Context, comm Handle, size int64) (Handle, error)
	// FreeSymmetric takes the place of Release. Other ranks can use the memory
	// until they have called it too, and it may wait for that. Releasing the
	// communicator frees what is left.
	FreeSymmetric(ctx context.Context, memory Handle) error
}

// Remote is the part of a command on symmetric memory that concerns other ranks.
type Remote struct {
	Comm Handle
	Peer int
	// Signal is one uint64 of symmetric memory, or empty.
	Signal Span
	Value  uint64
	// Update is how a Put applies Value, and Compare how a WaitSignal tests it.
	Update  SignalUpdate
	Compare Comparison
}

// SignalUpdate is how a put changes a signal. The change is atomic.
type SignalUpdate uint8

// The updates.
const (
	SignalSet SignalUpdate = iota + 1
	SignalAdd
)

// Comparison relates a signal, on the left, to a value.
type Comparison uint8

// The comparisons, of unsigned numbers.
const (
	Equal Comparison = iota + 1
	NotEqual
	Greater
	GreaterOrEqual
	Less
	LessOrEqual
)
