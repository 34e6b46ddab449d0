package stress

import (
	"context"
	"sync"
	"time"
)

// gather is an all-gather of the members' states, in the members' order. The caller must not change the result.
type gather func(ctx context.Context, mine memberState) ([]memberState, error)

// localGather is a gather among the members of one process.
type localGather struct {
	mu    sync.Mutex
	round *round
}

type round struct {
	states   []memberState
	arrived  int
	complete chan struct{}
}

func newLocalGather(members int) *localGather { return &localGather{round: newRound(members)} }

func newRound(members int) *round {
	return &round{states: make([]memberState, members), complete: make(chan struct{})}
}

// forMember returns the gather that one member calls.
func (g *localGather) forMember(index int) gather {
	return func(ctx context.Context, mine memberState) ([]memberState, error) {
		g.mu.Lock()
		r := g.round
		r.states[index] = mine
		if r.arrived++; r.arrived == len(r.states) {
			close(r.complete)
			g.round = newRound(len(r.states))
		}
		g.mu.Unlock()
		select {
		case <-r.complete:
			return r.states, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// sleep waits for d, and reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
