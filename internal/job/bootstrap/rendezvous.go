package bootstrap

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/collective/ranks"
	"github.com/accelkit/accelkit/internal/job/place"
)

// The ranks meet in a shared directory by a roll call:
//
//  1. Rank 0 writes a call, with a fresh random token.
//  2. Each other rank answers in a file of its own, with that token and a fresh one.
//  3. Rank 0 adds the outcome to the call, and the tokens that it heard.
//  4. A rank that finds its own token there takes the outcome and removes its file.
//
// Nobody believes a file that lacks a token of their own making, so what an
// earlier job left is harmless, and no clocks need agree.
type (
	call struct {
		Token string
		Size  int
		// Missing is who has not answered, for the other ranks' timeouts.
		Missing []int
		Heard   []string
		Outcome *Offer
	}
	answer struct {
		Call, Token string
		Offer       Offer
	}
)

type rendezvous struct {
	job Job
	dir string
	// prefix keeps apart the jobs and users that share the directory.
	prefix string
}

const directoryVariable = "ACCEL_RENDEZVOUS"

// MeetsInFiles reports whether the user has named a directory, or the launcher offers no other way.
func (j Job) MeetsInFiles() bool {
	return os.Getenv(directoryVariable) != "" || j.Launcher == place.Torchrun
}

// Directory returns the directory that the user has named. A job of one rank needs none.
func (j Job) Directory() (string, error) {
	dir := os.Getenv(directoryVariable)
	if dir == "" && j.Size > 1 {
		err := status.Errorf(status.InvalidUsage,
			"this is rank %d of %d under %s, and ACCEL_RENDEZVOUS does not name a directory for the ranks to meet in",
			j.Rank, j.Size, j.Launcher)
		err.Advice = "Set ACCEL_RENDEZVOUS to a directory that all the ranks share."
		return "", err
	}
	return dir, nil
}

// Rendezvous returns an [Agree] that works through files in a directory that all the ranks share.
func (j Job) Rendezvous(dir string) Agree {
	return func(ctx context.Context, mine Offer) (Offer, error) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return Offer{}, unwritable(err)
		}
		if j.Rank == 0 {
			return j.meetingIn(dir).lead(ctx, mine)
		}
		return j.meetingIn(dir).follow(ctx, mine)
	}
}

func (j Job) meetingIn(dir string) rendezvous {
	name := sha256.Sum256(fmt.Append(nil, os.Getuid(), j.Launcher, j.Name))
	return rendezvous{job: j, dir: dir, prefix: fmt.Sprintf("accel-%x-", name[:6])}
}

func unwritable(err error) error {
	return status.Errorf(status.System, "cannot write in ACCEL_RENDEZVOUS: %w", err)
}

func (r rendezvous) lead(ctx context.Context, mine Offer) (Offer, error) {
	c := call{Token: rand.Text(), Size: r.job.Size, Missing: ranks.All(r.job.Size)[1:]}
	if err := r.write(0, c); err != nil {
		return Offer{}, err
	}
	heard, offers := make([]string, c.Size), make([]Offer, c.Size)
	offers[0] = mine
	err := r.poll(ctx, func() (bool, error) {
		before := len(c.Missing)
		c.Missing = slices.DeleteFunc(c.Missing, func(rank int) bool {
			a, ok := r.answerTo(c, rank)
			if ok {
				heard[rank], offers[rank] = a.Token, a.Offer
			}
			return ok
		})
		if len(c.Missing) == 0 || len(c.Missing) == before {
			return len(c.Missing) == 0, nil
		}
		return false, r.write(0, c)
	})
	if err != nil {
		// Those who came are told, and need not wait for their own timeouts.
		c.Heard, c.Outcome = heard, &Offer{Failure: r.absent(err, c.Missing)}
		if c.Outcome.Failure.Code == status.Timeout {
			c.Outcome.Rank = everyRank
		}
		_ = r.write(0, c)
		return Offer{}, c.Outcome.Failure
	}

	c.Heard, c.Outcome = heard, new(outcome(offers))
	if err := r.write(0, c); err != nil {
		return Offer{}, err
	}
	reading := ranks.All(r.job.Size)[1:]
	err = r.poll(ctx, func() (bool, error) {
		reading = slices.DeleteFunc(reading, func(rank int) bool {
			_, there := r.answerTo(c, rank)
			return !there
		})
		return len(reading) == 0, nil
	})
	_ = os.Remove(r.path(0))
	if err != nil {
		return Offer{}, r.absent(err, reading)
	}
	return *c.Outcome, nil
}

func (r rendezvous) follow(ctx context.Context, mine Offer) (Offer, error) {
	rank := r.job.Rank
	defer os.Remove(r.path(rank)) //nolint:errcheck // It may never have been written.
	a := answer{Token: rand.Text(), Offer: mine}
	var c call
	err := r.poll(ctx, func() (bool, error) {
		c = call{}
		switch {
		case !r.read(0, &c):
			return false, nil
		case c.Outcome != nil:
			return rank < len(c.Heard) && c.Heard[rank] == a.Token, nil
		case c.Token == a.Call:
			return false, nil
		}
		a.Call, a.Offer = c.Token, mine
		if c.Size != r.job.Size {
			a.Offer = Offer{Rank: rank, Failure: status.Errorf(status.InvalidUsage,
				"the job has %d ranks here, and %d on rank 0", r.job.Size, c.Size)}
		}
		return false, r.write(rank, a)
	})
	if err == nil {
		return *c.Outcome, nil
	}
	// A call that has not noted this rank's answer is a dead job's, or rank 0 is stuck.
	if c.Token != a.Call || rank >= c.Size || len(c.Missing) == 0 || slices.Contains(c.Missing, rank) {
		c.Missing = []int{0}
	}
	return Offer{}, r.absent(err, c.Missing)
}

func (r rendezvous) answerTo(c call, rank int) (answer, bool) {
	var a answer
	ok := r.read(rank, &a) && a.Call == c.Token
	return a, ok
}

// absent explains a wait that ended with err while some ranks were missing.
func (r rendezvous) absent(err error, missing []int) *status.Error {
	if e, ok := errors.AsType[*status.Error](err); ok {
		return e
	}
	e := status.Errorf(status.Of(err), "%s of %d did not come to the rendezvous in %s: %w",
		ranks.List(missing), r.job.Size, r.dir, err)
	e.Advice = "Check that every rank was started, and that ACCEL_RENDEZVOUS is the same directory for all of them."
	return e
}

// poll calls done, less and less often, until it says so or ctx ends.
func (r rendezvous) poll(ctx context.Context, done func() (bool, error)) error {
	for pause := time.Millisecond; ; pause = min(pause*3/2, 100*time.Millisecond) {
		// Opening the directory makes NFS forget which files it believed absent.
		if dir, err := os.Open(r.dir); err == nil {
			_ = dir.Close()
		}
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

func (r rendezvous) path(rank int) string {
	return filepath.Join(r.dir, fmt.Sprint(r.prefix, rank))
}

// read reports whether a rank's file is there and whole.
func (r rendezvous) read(rank int, message any) bool {
	data, err := os.ReadFile(r.path(rank))
	return err == nil && json.Unmarshal(data, message) == nil
}

// write replaces a rank's file at a stroke. Only its owner can read it, since the id admits to the job.
func (r rendezvous) write(rank int, message any) error {
	temporary := r.path(rank) + "." + rand.Text()
	data, err := json.Marshal(message)
	if err == nil {
		err = os.WriteFile(temporary, data, 0o600)
	}
	if err == nil {
		err = os.Rename(temporary, r.path(rank))
	}
	if err != nil {
		_ = os.Remove(temporary)
		return unwritable(err)
	}
	return nil
}
