package mpi

import (
	"cmp"
	"context"
	"slices"
	"unsafe"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/job/bootstrap"
)

// withGather initialises MPI, calls use with a Gather that works through it, and finalises MPI if use
// succeeded. ctx bounds only the initialisation and the finalisation.
func withGather(ctx context.Context, j bootstrap.Job, use func(bootstrap.Gather) error) error {
	// MPI needs one thread and cannot be interrupted, so it runs on a goroutine that can be abandoned.
	var (
		requests = make(chan []byte)
		replies  = make(chan [][]byte, 1)
		useErr   = make(chan error, 1)
		ended    = make(chan error, 1)
	)
	go func() {
		ended <- withWorld(j, func(w *world) error {
			replies <- nil
			for mine := range requests {
				all, err := w.gatherMessages(mine, j.Size)
				if err != nil {
					return err
				}
				replies <- all
			}
			return <-useErr
		})
	}()
	await := func(ctx context.Context) ([][]byte, error) {
		select {
		case all := <-replies:
			return all, nil
		case err := <-ended:
			return nil, err
		case <-ctx.Done():
			return nil, status.Errorf(status.Of(ctx.Err()), "rank %d was waiting in MPI for the rest of %d ranks: %w", j.Rank, j.Size, ctx.Err())
		}
	}
	_, broken := await(ctx)
	err := broken
	if err == nil {
		err = use(func(ctx context.Context, mine []byte) (all [][]byte, _ error) {
			if broken == nil {
				requests <- mine
				all, broken = await(ctx)
			}
			return all, broken
		})
	}
	close(requests)
	if useErr <- cmp.Or(err, broken); err != nil || broken != nil {
		return cmp.Or(err, broken)
	}
	// The work is done, and only MPI_Finalize is left. A launcher may signal this rank
	// meanwhile, because another has finalised and exited with a failure.
	if _, err = await(ctx); ctx.Err() != nil {
		return nil //nolint:nilerr // The interruption came too late to matter.
	}
	return err
}

// gatherMessages all-gathers messages of any length: first the lengths, and then the messages, padded to the longest.
func (w *world) gatherMessages(mine []byte, ranks int) ([][]byte, error) {
	lengths, err := allGather(w, []int32{int32(len(mine))}, ranks)
	if err != nil {
		return nil, err
	}
	padded := make([]byte, max(slices.Max(lengths), 1))
	copy(padded, mine)
	joined, err := allGather(w, padded, ranks)
	all := make([][]byte, ranks)
	for rank, length := range lengths {
		all[rank] = joined[rank*len(padded):][:length]
	}
	return all, err
}

// allGather returns what all ranks pass, end to end. Each passes as much, and at least one element.
func allGather[T byte | int32](w *world, mine []T, ranks int) ([]T, error) {
	all, size := make([]T, len(mine)*ranks), uintptr(len(mine))*unsafe.Sizeof(mine[0])
	return all, w.err(w.allgather, w.allgather.Call(
		uintptr(unsafe.Pointer(&mine[0])), size, w.byteType, uintptr(unsafe.Pointer(&all[0])), size, w.byteType, w.comm))
}
