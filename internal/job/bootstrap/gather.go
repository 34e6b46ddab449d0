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

// Gather is an all-gather of messages: each rank gets every rank's, in rank order. All must call it
// equally often. It uses no device, and so works even after the devices have failed.
type Gather func(ctx context.Context, mine []byte) ([][]byte, error)

// Agree implements [Agree] with one gather.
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

// WithGather waits for all the ranks to meet in a shared directory, and calls use with a [Gather] that
// works through files there. ctx bounds only the meeting.
func (j Job) WithGather(ctx context.Context, dir string, use func(Gather) error) error {
	// A directory with a fresh name has nothing that an earlier job left.
	agreed, err := j.Rendezvous(dir)(ctx, Offer{Rank: j.Rank, ID: []byte(rand.Text())})
	if err != nil {
		return err
	} else if agreed.Failure != nil {
		return j.failureOf(agreed)
	}
	subdir := filepath.Join(dir, "accel-"+filepath.Base(string(agreed.ID)))
	if err := os.MkdirAll(subdir, 0o700); err != nil {
		return unwritable(err)
	}
	c := fileGather{rendezvous: rendezvous{job: j, dir: subdir}}
	if err := use(c.gather); err != nil {
		_ = os.RemoveAll(subdir) // the other ranks cannot go on either
		return err
	}
	// Each rank writes one more file to say that it has finished reading, and the last to do so removes the directory.
	c.prefix = "left-"
	if err := c.write(j.Rank, true); err == nil && !slices.ContainsFunc(ranks.All(j.Size), func(rank int) bool { return !c.read(rank, new(bool)) }) {
		_ = os.RemoveAll(subdir)
	}
	return nil
}

// fileGather is a Gather in which each rank writes its message to a file, and polls for those of the others.
type fileGather struct {
	rendezvous
	round int
}

// gather runs one round. Each rank alternates between two files, which is enough because no rank can
// get two rounds ahead of a reader.
func (c *fileGather) gather(ctx context.Context, mine []byte) ([][]byte, error) {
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
		return nil, c.missingError(err, missing)
	}
	return all, nil
}
