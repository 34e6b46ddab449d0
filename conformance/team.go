package conformance

import (
	"github.com/accelkit/accelkit/accel"
)

// member is one rank of a case's communicator, with a stream of its own.
type member struct {
	*accel.Comm
	s *accel.Stream
}

// team is the ranks of a communicator.
type team []member

// newTeam makes a communicator of n ranks, or of as many as there are devices. Rank 0 is the device on trial.
func (t *trial) newTeam(n int) team { return t.teamOf(t.ranks(n)) }

func (t *trial) teamOf(devices []*accel.Device) team {
	comms, err := accel.NewComms(t.ctx, devices)
	t.must(err)
	ranks := make(team, len(comms))
	for r, c := range comms {
		if c.Rank() != r || c.Size() != len(devices) {
			t.failf("got rank %d of %d, want %d of %d", c.Rank(), c.Size(), r, len(devices))
		}
		ranks[r] = member{c, t.streamOn(devices[r])}
	}
	return ranks
}

func (ranks team) devices() []*accel.Device {
	var devices []*accel.Device
	for _, m := range ranks {
		devices = append(devices, m.Device())
	}
	return devices
}

// onEach runs do for every rank at once, as their own programs would.
func (t *trial) onEach(ranks team, do func(m member)) {
	t.inParallel(len(ranks), func(r int) {
		ended := false
		defer func() {
			if !ended {
				_ = ranks[r].Abort() // so that the others do not wait; the case has failed already
			}
		}()
		do(ranks[r])
		ended = true
	})
}

// wantWorking checks that a communicator adds up its ranks.
func (t *trial) wantWorking(what string, ranks team) {
	t.onEach(ranks, func(m member) {
		b := upload(t, m.s, []int32{int32(m.Rank()) + 1})
		t.must(accel.AllReduce(m.s, m.Comm, b, b, accel.Sum))
		wantContents(t, what, m.s, b, []int32{int32(m.Size() * (m.Size() + 1) / 2)})
		t.must(b.Free())
	})
}

func collectivesProbe(t *trial) error {
	_, err := accel.NewComms(t.ctx, []*accel.Device{t.dev})
	return err
}

func symmetricProbe(t *trial) error {
	comms, err := accel.NewComms(t.ctx, []*accel.Device{t.dev})
	if err == nil {
		_, err = accel.AllocSymmetric[int32](t.ctx, comms[0], 1)
	}
	return err
}
