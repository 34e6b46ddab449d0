// Package bootstrap connects the processes of a job that mpirun, srun or torchrun started.
//
// [Job.Open] opens the rank's device and joins the ranks in a communicator, given a way for them to
// [Agree] on its id. A [Gather] lets them exchange messages without any device.
package bootstrap

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/job/place"
)

// Job is this process's rank in a job, and the job's size and launcher.
type Job place.Job

// FromEnv reads the job from the environment.
func FromEnv() (Job, error) {
	j, err := place.FromEnv()
	return Job(j), err
}

// Offer is a rank's input to an [Agree]: why it cannot take part, or from rank 0 the communicator's id.
type Offer struct {
	Rank    int
	ID      []byte
	Failure *status.Error
}

// everyRank is the Rank of a failure that no one rank caused: a timeout while waiting for missing ranks.
const everyRank = -1

// Agree gives every rank the same offer: the lowest rank's failure, or else rank 0's id.
type Agree func(ctx context.Context, mine Offer) (Offer, error)

// outcome picks the offer that all ranks agree on, from their offers in rank order.
func outcome(offers []Offer) Offer {
	return offers[max(0, slices.IndexFunc(offers, func(o Offer) bool { return o.Failure != nil }))]
}

// DefaultTimeout bounds an Open whose context has no deadline, so that a missing rank is an error in the end.
const DefaultTimeout = 5 * time.Minute

// Open is [Job.Open] for the job that the environment describes, whose ranks meet in its [Job.Directory].
func Open(ctx context.Context, d *accel.Driver) (*accel.Device, *accel.Comm, error) {
	j, err := FromEnv()
	if err != nil {
		return nil, nil, err
	}
	dir, err := j.Directory()
	if err != nil {
		return nil, nil, err
	}
	return j.Open(ctx, d, j.Rendezvous(dir))
}

// Open opens this rank's device and joins all the ranks in a communicator.
// When one rank cannot open its device, all of them fail and say why.
func (j Job) Open(ctx context.Context, d *accel.Driver, agree Agree) (*accel.Device, *accel.Comm, error) {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, DefaultTimeout)
		defer cancel()
	}
	if j.Size == 1 {
		agree = func(_ context.Context, mine Offer) (Offer, error) { return mine, nil }
	}
	device, err := j.openDevice(ctx, d)
	if err != nil {
		_, _ = agree(ctx, Offer{Rank: j.Rank, Failure: status.From(err)})
		return nil, nil, err
	}
	comm, err := j.join(ctx, device, agree)
	if err != nil {
		_ = device.Close()
		return nil, nil, err
	}
	return device, comm, nil
}

func (j Job) openDevice(ctx context.Context, d *accel.Driver) (*accel.Device, error) {
	info, err := j.Device(ctx, d)
	if err != nil {
		return nil, err
	}
	return d.Open(ctx, info.Index)
}

// Device returns this rank's device, and does not open it.
func (j Job) Device(ctx context.Context, d *accel.Driver) (accel.Info, error) {
	infos, err := d.Devices(ctx)
	if err != nil {
		return accel.Info{}, err
	}
	return pick(infos, j.LocalRank)
}

// pick chooses a device by local rank. A launcher that shows each rank one device
// has chosen already, and simulated devices can be opened any number of times.
func pick(infos []accel.Info, local int) (accel.Info, error) {
	if local < len(infos) || len(infos) == 1 || len(infos) > 0 && infos[0].Simulated {
		return infos[local%len(infos)], nil
	}
	err := status.Errorf(status.Unavailable, "local rank %d has no device: this machine shows %d", local, len(infos))
	err.Advice = "Start at most one rank for each device of a machine."
	return accel.Info{}, err
}

func (j Job) join(ctx context.Context, device *accel.Device, agree Agree) (*accel.Comm, error) {
	id, own := j.newID(ctx, device)
	agreed, err := agree(ctx, Offer{Rank: j.Rank, ID: id, Failure: status.From(own)})
	switch {
	case own != nil:
		return nil, own
	case err != nil:
		return nil, err
	case agreed.Failure != nil:
		return nil, j.failureOf(agreed)
	}
	var commID accel.CommID
	if err := commID.UnmarshalText(agreed.ID); err != nil {
		return nil, fmt.Errorf("the id from rank 0: %w", err)
	}
	return accel.Join(ctx, device, commID, j.Rank, j.Size)
}

func (j Job) newID(ctx context.Context, device *accel.Device) ([]byte, error) {
	if j.Rank != 0 {
		return nil, nil
	}
	id, err := accel.NewCommID(ctx, device)
	if err != nil {
		return nil, err
	}
	return id.MarshalText()
}

// failureOf returns the error that this rank reports for an agreed failure.
func (j Job) failureOf(o Offer) error {
	if o.Rank == j.Rank || o.Rank == everyRank {
		return o.Failure
	}
	err := status.Errorf(status.Remote, "rank %d failed: %s", o.Rank, o.Failure.Error())
	err.Advice = o.Failure.Advice
	return err
}
