package verify

import (
	"slices"

	"github.com/accelkit/accelkit/internal/collective/ranks"
)

// checkBarrier finds a rank that can finish before another has begun.
func (g *graph) checkBarrier() (*Finding, error) {
	all := ranks.All(len(g.start))
	finishers := slices.SortedFunc(slices.Values(all), func(a, b int) int { return int(g.time[g.finish[a]] - g.time[g.finish[b]]) })
	if err := g.checkSweepCost(len(all)); err != nil {
		return nil, err
	}
	s := g.newSweeper()
	for arrivals := range slices.Chunk(all, vectorWidth) {
		var threads []int32
		for _, rank := range arrivals {
			threads = append(threads, g.threadOf[g.start[rank]])
		}
		s.follow(threads)
		for _, finisher := range finishers {
			for _, rank := range arrivals {
				if !s.before(g.start[rank], g.finish[finisher]) {
					f := fault(WrongResult, nil, "rank %d can leave the barrier before rank %d has reached it", finisher, rank)
					f.Ranks = []int{finisher}
					return f, nil
				}
			}
		}
	}
	return nil, nil
}
