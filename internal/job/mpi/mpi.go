// Package mpi loads the installed MPI at run time, so that the ranks of a job can exchange messages through it.
package mpi

import (
	"context"
	"slices"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/job/bootstrap"
)

// Open opens this rank's device and joins the ranks in a communicator. It starts and finalises MPI.
func Open(ctx context.Context, d *accel.Driver) (*accel.Device, *accel.Comm, error) {
	j, err := bootstrap.FromEnv()
	if err != nil {
		return nil, nil, err
	}
	return j.Open(ctx, d, func(ctx context.Context, use func(bootstrap.Agree) error) error {
		return withGather(ctx, j, func(gather bootstrap.Gather) error { return use(gather.Agree) })
	})
}

// OpenAny is like [Open], but the ranks meet in ACCEL_RENDEZVOUS if that is set or the launcher has no MPI.
func OpenAny(ctx context.Context, d *accel.Driver) (*accel.Device, *accel.Comm, error) {
	if j, err := bootstrap.FromEnv(); err == nil && j.MeetsInFiles() {
		return bootstrap.Open(ctx, d)
	}
	return Open(ctx, d)
}

// WithGather calls use once all the ranks have met, through files or MPI as in [OpenAny]. ctx bounds only the meeting.
func WithGather(ctx context.Context, j bootstrap.Job, use func(bootstrap.Gather) error) error {
	if !j.MeetsInFiles() {
		return withGather(ctx, j, use)
	}
	dir, err := j.Directory()
	if err != nil {
		return err
	}
	return j.WithGather(ctx, dir, use)
}

// Families returns the error classes of Open MPI, MPICH and the standard ABI, which Open's errors may carry.
func Families() []status.Table {
	return []status.Table{
		{Family: openMPIStatus.Family, Rows: slices.Clone(openMPIStatus.Rows)},
		{Family: mpichStatus.Family, Rows: slices.Clone(mpichStatus.Rows)},
		{Family: standardStatus.Family, Rows: slices.Clone(standardStatus.Rows)},
	}
}
