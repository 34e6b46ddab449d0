package stress

import (
	"context"
	"fmt"
	"slices"
)

// isolate looks for the device that made a batch fail. The device that saw the wrong data or the hang
// need not be the cause. So it finds a pair of devices on which the batch works, and blames a third
// only if the batch fails between it and each of those two.
func (m *member) isolate(ctx context.Context, group []int, batch uint64, how Verdict) (err error) {
	mayContinue := func() bool {
		return err == nil && m.allEligible(group) && !m.any(func(s memberState) bool { return s.PastGrace || s.TimeIsUp && how == Hang })
	}
	try := func(a, b int) (failure *Finding) {
		failure, err = m.runBatch(ctx, []int{a, b}, batch)
		return failure
	}
	var goodPair []int
	for i := 0; i < len(group) && len(group) > 2 && goodPair == nil && mayContinue(); i++ {
		if a, b := group[i], group[(i+1)%len(group)]; try(a, b) == nil {
			goodPair = []int{a, b}
		}
	}
	for _, suspect := range group {
		if goodPair == nil || slices.Contains(goodPair, suspect) || !mayContinue() || try(suspect, goodPair[0]) == nil || !mayContinue() {
			continue
		}
		if failure := try(suspect, goodPair[1]); failure != nil && err == nil && m.allEligible(group) {
			if suspect == m.index {
				failure.Detail = fmt.Sprintf("collectives fail with %s and with %s, which work together: %s",
					m.states[goodPair[0]].Result.Label(), m.states[goodPair[1]].Result.Label(), failure.Detail)
				m.fail(*failure)
			}
			return m.exchange(ctx, m.currentState())
		}
	}
	return err
}
