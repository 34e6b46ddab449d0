package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/kernel"
	"github.com/accelkit/accelkit/examples/kernels"
)

const (
	// slots is how many searches a device runs at once.
	slots = 4
	// groupSize is how many threads share a row's dot product, or the choice of the best rows.
	groupSize = 32
)

// errNoSlot is the one error of a search that says nothing against the device.
var errNoSlot = errors.New("the request ended while the device was busy with others")

// loaded is one opening of a device. All that it holds goes when the device is closed.
type loaded struct {
	device    *accel.Device
	dot, topK *accel.Kernel
	vectors   *accel.Buffer[float32]
	idle      chan *slot
}

// slot is what one search needs to itself.
type slot struct {
	stream        *accel.Stream
	query, scores *accel.Buffer[float32]
	best          *accel.Buffer[int32]
}

func load(ctx context.Context, device *accel.Device, vectors [][]float32) (*loaded, error) {
	module, err := device.Load(ctx, kernels.Source("topk.go"))
	if err != nil {
		return nil, err
	}
	l := &loaded{device: device, idle: make(chan *slot, slots)}
	if l.dot, err = module.Kernel("Dot"); err != nil {
		return nil, err
	}
	if l.topK, err = module.Kernel("TopK"); err != nil {
		return nil, err
	}
	rows, width := len(vectors), len(vectors[0])
	if l.vectors, err = accel.Alloc[float32](device, rows*width); err != nil {
		return nil, err
	}
	var s *slot
	for range slots {
		if s, err = newSlot(device, rows, width); err != nil {
			return nil, err
		}
		l.idle <- s
	}
	// The Sync is what lets the other streams read the vectors.
	return l, cmp.Or(l.vectors.Write(ctx, s.stream, slices.Concat(vectors...)), s.stream.Sync(ctx))
}

func newSlot(device *accel.Device, rows, width int) (s *slot, err error) {
	s = &slot{}
	if s.stream, err = device.NewStream(); err != nil {
		return nil, err
	}
	if s.query, err = accel.Alloc[float32](device, width); err != nil {
		return nil, err
	}
	if s.scores, err = accel.Alloc[float32](device, rows); err != nil {
		return nil, err
	}
	s.best, err = accel.Alloc[int32](device, kernels.MaxTopK)
	return s, err
}

// search returns the best k rows, with -1 for each that there is not.
func (l *loaded) search(ctx context.Context, vector []float32, k int, patience time.Duration) ([]int32, error) {
	var s *slot
	select {
	case s = <-l.idle:
	case <-ctx.Done():
		return nil, errNoSlot
	}
	defer func() { l.idle <- s }()

	// The client's context is left out. Were it to end the wait, impatient clients would hide a hang.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	group, best, rows := kernel.Dim{X: groupSize}, s.best.Slice(0, k), make([]int32, k)
	return rows, cmp.Or(
		s.query.Write(ctx, s.stream, vector),
		s.stream.Launch(l.dot, accel.Groups(kernel.Dim{X: s.scores.Len()}, group), s.scores, l.vectors, s.query),
		s.stream.Launch(l.topK, accel.Groups(kernel.Dim{X: 1}, group), best, s.scores),
		best.Read(ctx, s.stream, rows),
	)
}
