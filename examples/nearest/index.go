package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/accelkit/accelkit/registry"
)

// index is the vectors, which stay on the host so that a device can be given them again, and a shard on each device.
type index struct {
	vectors [][]float32
	shards  []*shard
}

type match struct {
	Row   int     `json:"row"`
	Score float64 `json:"score"`
}

// newIndex loads the vectors onto the devices of an address. One that takes longer than patience over a query counts as hung.
func newIndex(ctx context.Context, address string, vectors [][]float32, patience time.Duration) (*index, error) {
	driver, err := registry.Lookup(address)
	if err != nil {
		return nil, err
	}
	infos, err := driver.Devices(ctx)
	if err != nil {
		return nil, err
	}
	if len(vectors) < len(infos) || len(vectors[0]) == 0 {
		return nil, errors.New("each device needs at least one vector, which must not be empty")
	}
	ix := &index{vectors: vectors}
	for i, info := range infos {
		first, end := i*len(vectors)/len(infos), (i+1)*len(vectors)/len(infos)
		s := &shard{driver: driver, info: info, first: first, vectors: vectors[first:end], patience: patience}
		if err := s.start(ctx); err != nil {
			ix.close()
			return nil, err
		}
		ix.shards = append(ix.shards, s)
	}
	return ix, nil
}

func (ix *index) close() {
	for _, s := range ix.shards {
		s.close()
	}
}

// search returns the k rows that have the highest dot products with vector, best first.
func (ix *index) search(ctx context.Context, vector []float32, k int) ([]match, error) {
	found := make([][]int, len(ix.shards))
	all, ctx := errgroup.WithContext(ctx)
	for i, s := range ix.shards {
		all.Go(func() (err error) {
			found[i], err = s.search(ctx, vector, k)
			return err
		})
	}
	if err := all.Wait(); err != nil {
		return nil, err
	}
	matches := []match{}
	for _, row := range slices.Concat(found...) {
		matches = append(matches, match{row, dot(ix.vectors[row], vector)})
	}
	slices.SortFunc(matches, func(a, b match) int { return cmp.Or(cmp.Compare(b.Score, a.Score), a.Row-b.Row) })
	return matches[:min(k, len(matches))], nil
}

func dot(a, b []float32) (sum float64) {
	for i := range a {
		sum += float64(a[i]) * float64(b[i])
	}
	return sum
}
