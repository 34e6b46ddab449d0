package schedule

import (
	"fmt"
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
)

// Limits that keep all arithmetic on offsets far from overflow.
const (
	MaxRanks = 1 << 16
	MaxBytes = 1 << 46 // in one buffer
)

// Operation is a collective as all its ranks see it. What a kind does not use is ignored.
type Operation struct {
	Kind driver.CollectiveKind
	Type driver.Type
	Op   driver.Op
	Root int
	// Count is in elements: the whole buffer of a Broadcast, Reduce or AllReduce,
	// and one share of an AllGather, ReduceScatter, Scatter, Gather or AllToAll.
	Count int64
	// Counts is in elements: each rank's share of an AllGatherV or ReduceScatterV,
	// and Counts[from*ranks+to] for AllToAllV as well as AllToAllVC.
	Counts []int64
	// Transfers has an Exchange's sends and receives, by rank. A rank's plan
	// depends on its own entry alone, and on no part of a Buffer but its Size.
	Transfers map[int][]driver.Transfer
}

func isAllGather(kind driver.CollectiveKind) bool {
	return kind == driver.AllGather || kind == driver.AllGatherV
}

func isAllToAll(kind driver.CollectiveKind) bool {
	return kind == driver.AllToAll || kind == driver.AllToAllV || kind == driver.AllToAllVC
}

// gathers reports whether a rank's Input is only its own share.
func gathers(kind driver.CollectiveKind) bool { return isAllGather(kind) || kind == driver.Gather }

// scatters reports whether a rank's Output is only its own share.
func scatters(kind driver.CollectiveKind) bool {
	return kind == driver.ReduceScatter || kind == driver.ReduceScatterV || kind == driver.Scatter
}

// validate checks an operation among n ranks.
func (o *Operation) validate(n int) error {
	switch {
	case o.Kind < driver.Broadcast || o.Kind > driver.AllToAllVC:
		return fmt.Errorf("%v is not an operation", o.Kind)
	case o.Kind == driver.Barrier:
		return nil
	case o.Kind == driver.Exchange:
		for rank, transfers := range o.Transfers {
			if err := validateTransfers(transfers, rank, n); err != nil {
				return err
			}
		}
		return nil
	case o.Type.Size() == 0:
		return fmt.Errorf("%v is not an element type", o.Type)
	case o.Kind.Reduces() && (o.Op < driver.Sum || o.Op > driver.Avg):
		return fmt.Errorf("%v is not a reduction", o.Op)
	case o.Kind.Rooted() && (o.Root < 0 || o.Root >= n):
		return fmt.Errorf("root %d is not between 0 and %d", o.Root, n-1)
	}
	counts, want, shares := []int64{o.Count}, 1, int64(n)
	switch o.Kind {
	case driver.Broadcast, driver.Reduce, driver.AllReduce:
		shares = 1
	case driver.AllGatherV, driver.ReduceScatterV:
		counts, want = o.Counts, n
	case driver.AllToAllV, driver.AllToAllVC:
		counts, want = o.Counts, n*n
	}
	if len(counts) != want {
		return fmt.Errorf("%v among %d ranks needs %d counts, not %d", o.Kind, n, want, len(counts))
	}
	most := MaxBytes / shares / int64(o.Type.Size())
	for _, count := range counts {
		if count < 0 || count > most {
			return fmt.Errorf("a count of %d elements is not between 0 and the limit of %d", count, most)
		}
	}
	return nil
}

// validateTransfers checks the transfers of one rank among n.
func validateTransfers(transfers []driver.Transfer, rank, n int) error {
	if len(transfers) > MaxSignal {
		return fmt.Errorf("%d transfers are past the limit of %d", len(transfers), MaxSignal)
	}
	toSelf, fromSelf := make([]int64, 0, 4), make([]int64, 0, 4) // on the stack
	for _, t := range transfers {
		switch {
		case t.Peer < 0 || t.Peer >= n:
			return fmt.Errorf("peer %d is not between 0 and %d", t.Peer, n-1)
		case t.Buffer.Size < 0 || t.Buffer.Size > MaxBytes:
			return fmt.Errorf("a transfer of %d bytes is not between 0 and the limit of %d", t.Buffer.Size, int64(MaxBytes))
		case t.Peer == rank && t.Receive:
			fromSelf = append(fromSelf, t.Buffer.Size)
		case t.Peer == rank:
			toSelf = append(toSelf, t.Buffer.Size)
		}
	}
	if !slices.Equal(toSelf, fromSelf) {
		return fmt.Errorf("rank %d sends itself %v bytes but receives %v", rank, slices.Clone(toSelf), slices.Clone(fromSelf))
	}
	return nil
}
