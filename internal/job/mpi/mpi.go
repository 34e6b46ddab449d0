// Package mpi loads the installed MPI at run time, for the ranks of a job to talk through.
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
	return j.Open(ctx, d, func(ctx context.Context, mine bootstrap.Offer) (agreed bootstrap.Offer, err error) {
		err = converse(ctx, j, func(gather bootstrap.Gather) (err error) {
			agreed, err = gather.Agree(ctx, mine)
			return err
		})
		return agreed, err
	})
}

// OpenAny is for a program that can meet either way: in ACCEL_RENDEZVOUS if that
// is set or the launcher has no MPI, and otherwise as in [Open].
func OpenAny(ctx context.Context, d *accel.Driver) (*accel.Device, *accel.Comm, error) {
	if j, err := bootstrap.FromEnv(); err == nil && j.MeetsInFiles() {
		return bootstrap.Open(ctx, d)
	}
	return Open(ctx, d)
}

// ConverseAny calls talk once all the ranks have met, in the way that [OpenAny] would. ctx bounds the meeting.
func ConverseAny(ctx context.Context, j bootstrap.Job, talk func(bootstrap.Gather) error) error {
	if !j.MeetsInFiles() {
		return converse(ctx, j, talk)
	}
	dir, err := j.Directory()
	if err != nil {
		return err
	}
	return j.Converse(ctx, dir, talk)
}

// Families returns the error classes of Open MPI and of MPICH, which Open's errors may carry.
func Families() []status.Table {
	return []status.Table{
		{Family: openMPIStatus.Family, Rows: slices.Clone(openMPIStatus.Rows)},
		{Family: mpichStatus.Family, Rows: slices.Clone(mpichStatus.Rows)},
	}
}
