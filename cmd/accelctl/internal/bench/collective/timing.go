package collective

import (
	"context"
	"time"

	"github.com/accelkit/accelkit/accel"
)

// timing is how long the timed iterations took on one rank: to queue, and to finish.
type timing struct{ queueing, total time.Duration }

// time warms up, and then runs the timed iterations.
func (m *measurement[T]) time(ctx context.Context) (timing, error) {
	// Zeros stay zeros however often they are reduced in place.
	if err := m.fill(0); err != nil {
		return timing{}, err
	}
	iteration, release, err := m.iteration(ctx)
	if err != nil {
		return timing{}, err
	}
	defer release()
	if _, err := m.repeat(ctx, m.Warmup, iteration); err != nil {
		return timing{}, err
	}
	timed, count := iteration, m.Iters
	if m.GraphLaunches > 0 {
		replay, release, err := m.batch(m.Iters*m.Aggregate, true)
		if err != nil {
			return timing{}, err
		}
		defer release()
		timed, count = replay, m.GraphLaunches
	}
	if err := m.barrier(ctx); err != nil {
		return timing{}, err
	}
	start := time.Now()
	untimed, err := m.repeat(ctx, count, timed)
	if err != nil {
		return timing{}, err
	}
	queueing := time.Since(start) - untimed
	err = m.stream.Sync(ctx)
	return timing{queueing, time.Since(start) - untimed}, err
}

// iteration returns what queues one iteration. Its operations go to the device as one group, unless each is waited for.
func (m *measurement[T]) iteration(ctx context.Context) (run func() error, release func(), err error) {
	wait := m.stream.Sync
	switch m.Blocking {
	case NonBlocking, BarrierEachIteration:
		return m.batch(m.Aggregate, m.Aggregate > 1 && m.Aggregate <= maxRecorded)
	case BarrierEachOperation:
		wait = m.barrier
	case WaitEachOperation:
	}
	return func() (err error) {
		for i := 0; i < m.Aggregate && err == nil; i++ {
			if err = m.queueOn(m.stream, 1); err == nil {
				err = wait(ctx)
			}
		}
		return err
	}, func() {}, nil
}

// batch returns what queues the operation n times, one by one or as a graph.
func (m *measurement[T]) batch(n int, asGraph bool) (run func() error, release func(), err error) {
	if !asGraph {
		return func() error { return m.queueOn(m.stream, n) }, func() {}, nil
	}
	graph, err := m.comm.Device().Capture(func(s *accel.Stream) error { return m.queueOn(s, n) })
	return func() error { return m.stream.Replay(graph) },
		func() { _ = graph.Close() }, // it fails only with the device, which the next call reports
		err
}

func (m *measurement[T]) queueOn(s *accel.Stream, n int) (err error) {
	op := ops[m.op]
	for i := 0; i < n && err == nil; i++ {
		err = queue(m.collective, m.at, s, m.comm, m.dst, m.src, op)
	}
	return err
}

// repeat runs iterations, and returns how much of the time does not count.
func (m *measurement[T]) repeat(ctx context.Context, iterations int, run func() error) (untimed time.Duration, err error) {
	for range iterations {
		if err := run(); err != nil {
			return 0, err
		}
		if m.Blocking != BarrierEachIteration && ctx.Err() == nil {
			continue
		}
		if err := m.stream.Sync(ctx); err != nil {
			return 0, err
		}
		start := time.Now()
		if err := m.barrier(ctx); err != nil {
			return 0, err
		}
		untimed += time.Since(start)
	}
	return untimed, nil
}

// barrier waits for this rank's work and for all the other ranks.
func (m *measurement[T]) barrier(ctx context.Context) error {
	if err := accel.Barrier(m.stream, m.comm); err != nil {
		return err
	}
	return m.stream.Sync(ctx)
}
