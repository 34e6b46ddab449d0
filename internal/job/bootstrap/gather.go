package bootstrap

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/accelkit/accelkit/internal/collective/ranks"
)

// Gather gives each rank every rank's message, in rank order. All must call it
// equally often. It involves no device, and so works whatever has happened to those.
type Gather func(ctx context.Context, mine []byte) ([][]byte, error)

// Agree is an [Agree] in one round.
func (gather Gather) Agree(ctx context.Context, mine Offer) (Offer, error) {
	message, err := json.Marshal(mine)
	if err != nil {
		return Offer{}, err
	}
	messages, err := gather(ctx, message)
	if err != nil {
		return Offer{}, err
	}
	offers := make([]Offer, len(messages))
	for rank, message := range messages {
		if err := json.Unmarshal(message, &offers[rank]); err != nil {
			return Offer{}, fmt.Errorf("the offer of rank %d: %w", rank, err)
		}
	}
	return outcome(offers), nil
}

// Converse calls talk once all the ranks have met in a shared directory. ctx bounds the meeting.
func (j Job) Converse(ctx context.Context, dir string, talk func(Gather) error) error {
	// A directory with a fresh name holds nothing that an earlier job left.
	agreed, err := j.Rendezvous(dir)(ctx, Offer{Rank: j.Rank, ID: []byte(rand.Text())})
	if err != nil {
		return err
	} else if agreed.Failure != nil {
		return j.failureOf(agreed)
	}
	room := filepath.Join(dir, "accel-"+filepath.Base(string(agreed.ID)))
	if err := os.MkdirAll(room, 0o700); err != nil {
		return unwritable(err)
	}
	c := conversation{rendezvous: rendezvous{job: j, dir: room}}
	if err := talk(c.gather); err != nil {
		_ = os.RemoveAll(room) // the conversation is over for the others too
		return err
	}
	// A rank that has read all that it will leaves a last file, and the last to do so sweeps up.
	c.prefix = "left-"
	if err := c.write(j.Rank, true); err == nil && !slices.ContainsFunc(ranks.All(j.Size), func(rank int) bool { return !c.read(rank, new(bool)) }) {
		_ = os.RemoveAll(room)
	}
	return nil
}

type conversation struct {
	rendezvous
	round int
}

// gather alternates between two files a rank: nobody can be two rounds ahead of a reader.
func (c *conversation) gather(ctx context.Context, mine []byte) ([][]byte, error) {
	type message struct {
		Round int
		Data  []byte
	}
	c.round++
	c.prefix = []string{"even-", "odd-"}[c.round%2]
	if err := c.write(c.job.Rank, message{c.round, mine}); err != nil {
		return nil, err
	}
	all, missing := make([][]byte, c.job.Size), ranks.All(c.job.Size)
	err := c.poll(ctx, func() (bool, error) {
		missing = slices.DeleteFunc(missing, func(rank int) bool {
			var m message
			arrived := c.read(rank, &m) && m.Round == c.round
			all[rank] = m.Data
			return arrived
		})
		return len(missing) == 0, nil
	})
	if err != nil {
		return nil, c.absent(err, missing)
	}
	return all, nil
}
