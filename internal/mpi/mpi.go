// Package mpi loads the installed MPI at run time, for the ranks of a job to talk through.
package mpi

import (
	"context"
	"encoding/json"
	"runtime"
	"slices"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/launch"
)

// Open opens this rank's device and joins the ranks in a communicator. It starts and finalises MPI.
func Open(ctx context.Context, d *accel.Driver) (*accel.Device, *accel.Comm, error) {
	j, err := launch.FromEnv()
	if err != nil {
		return nil, nil, err
	}
	return j.Open(ctx, d, func(ctx context.Context, mine launch.Offer) (launch.Offer, error) {
		var agreed launch.Offer
		done := make(chan error, 1)
		// MPI cannot be interrupted, so a call that ctx cuts short is left behind.
		go func() {
			done <- withWorld(j, func(w *world) (err error) {
				agreed, err = agree(w, j, mine)
				return err
			})
		}()
		select {
		case err := <-done:
			return agreed, err
		case <-ctx.Done():
			return launch.Offer{}, status.Errorf(status.Of(ctx.Err()),
				"rank %d was waiting in MPI for the rest of %d ranks: %w", j.Rank, j.Size, ctx.Err())
		}
	})
}

// Families returns the error classes of Open MPI and of MPICH, which Open's errors may carry.
func Families() []status.Table {
	return []status.Table{
		{Family: openMPIStatus.Family, Rows: slices.Clone(openMPIStatus.Rows)},
		{Family: mpichStatus.Family, Rows: slices.Clone(mpichStatus.Rows)},
	}
}

// withWorld runs f between MPI's start and its end, which must be on one thread.
func withWorld(j launch.Job, f func(*world) error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	inUse.Lock()
	defer inUse.Unlock()
	defer keepSignalHandlers()()

	w, err := load(j.Launcher)
	if err != nil {
		return err
	}
	if err := w.start(); err != nil {
		return err
	}
	if err = w.check(j); err == nil {
		err = f(w)
	}
	if err != nil {
		// Finalising would wait for the other ranks. The launcher ends them when this one exits.
		return err
	}
	return w.end()
}

// agree learns who has failed, then has the lowest of those, or rank 0, tell the rest.
func agree(w *world, j launch.Job, mine launch.Offer) (launch.Offer, error) {
	message, err := json.Marshal(mine)
	if err != nil {
		return launch.Offer{}, err
	}
	h := header{length: int32(len(message))}
	if mine.Failure != nil {
		h.failed = 1
	}
	headers, err := w.allGather(h, j.Size)
	if err != nil {
		return launch.Offer{}, err
	}
	root := max(0, slices.IndexFunc(headers, func(h header) bool { return h.failed != 0 }))
	if root != j.Rank {
		message = make([]byte, headers[root].length)
	}
	if err := w.broadcast(message, root); err != nil {
		return launch.Offer{}, err
	}
	var agreed launch.Offer
	err = json.Unmarshal(message, &agreed)
	return agreed, err
}
