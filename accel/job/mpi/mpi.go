// Package mpi is package job for machines that have MPI and no shared directory:
// the ranks exchange the communicator's id through the installed MPI.
//
// The launcher's own library is loaded at run time. It may have Open MPI's ABI,
// MPICH's, or the standard one of MPI 5. ACCEL_MPI names the library's file outright.
// Importing this package makes a program dynamically linked.
package mpi

import (
	"context"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/job/mpi"
)

// Open is job.Open, with MPI in place of ACCEL_RENDEZVOUS. A job of one rank does not load MPI.
//
// MPI is started and finalised inside the call, unless the program has started
// it already. It cannot be started twice, so a process calls Open once, and
// makes further communicators from the first.
func Open(ctx context.Context, d *accel.Driver) (*accel.Device, *accel.Comm, error) {
	return mpi.Open(ctx, d)
}

// Families returns the error classes of Open MPI, MPICH and the standard ABI, which Open's errors may carry.
func Families() []status.Table { return mpi.Families() }
