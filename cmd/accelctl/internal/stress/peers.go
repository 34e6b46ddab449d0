package stress

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/job/bootstrap"
	"github.com/accelkit/accelkit/internal/job/mpi"
)

// gather gives each member the notes of all, in order. They must not be changed.
type gather func(ctx context.Context, mine note) ([]note, error)

// table is where the members of one process gather.
type table struct {
	mu    sync.Mutex
	round *round
}

type round struct {
	notes    []note
	arrived  int
	complete chan struct{}
}

func newTable(seats int) *table { return &table{round: newRound(seats)} }

func newRound(seats int) *round {
	return &round{notes: make([]note, seats), complete: make(chan struct{})}
}

func (t *table) seat(index int) gather {
	return func(ctx context.Context, mine note) ([]note, error) {
		t.mu.Lock()
		r := t.round
		r.notes[index] = mine
		if r.arrived++; r.arrived == len(r.notes) {
			close(r.complete)
			t.round = newRound(len(r.notes))
		}
		t.mu.Unlock()
		select {
		case <-r.complete:
			return r.notes, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// asRank runs one member of a job, which meets in ACCEL_RENDEZVOUS if that is set, or else through MPI.
func (r *run) asRank(ctx context.Context, job bootstrap.Job) error {
	// A rank with no device still takes part, so that the report names it and the others go on.
	info, absent := job.Device(ctx, r.driver)
	if status.Of(absent) == status.InvalidArgument {
		return absent
	} else if absent != nil {
		info = accel.Info{ID: r.driver.Name()}
	}
	meeting, cancel := context.WithCancel(ctx)
	defer cancel()
	met := time.AfterFunc(bootstrap.Patience, cancel)
	talk := func(exchange bootstrap.Gather) error {
		seeds, err := exchange(meeting, fmt.Append(nil, r.Seed))
		if met.Stop(); err != nil {
			return err
		}
		if r.Seed, err = strconv.ParseUint(string(seeds[0]), 10, 64); err != nil {
			return fmt.Errorf("rank 0's seed: %w", err)
		}
		m := newMember(r, job.Rank, info, encoded(exchange))
		m.state.Rank = &job.Rank
		if absent != nil {
			m.convict(findingOf("finding the device", absent))
		}
		r.members = []*member{m}
		return r.execute(ctx)
	}
	return mpi.ConverseAny(meeting, job, talk)
}

// encoded gathers notes from other processes, and gives up on one that has died.
func encoded(exchange bootstrap.Gather) gather {
	return func(ctx context.Context, mine note) ([]note, error) {
		text, err := json.Marshal(mine)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		go func() {
			for waited := time.Duration(0); waited < 3*grace && sleep(ctx, tick); {
				waited += tick
			}
			cancel()
		}()
		texts, err := exchange(ctx, text)
		notes := make([]note, len(texts))
		for rank := 0; rank < len(texts) && err == nil; rank++ {
			err = json.Unmarshal(texts[rank], &notes[rank])
		}
		if err != nil {
			return nil, status.Errorf(status.Remote, "the other ranks stopped answering: %s", status.From(err).Reason())
		}
		return notes, nil
	}
}

// sleep reports whether ctx outlasted it.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
