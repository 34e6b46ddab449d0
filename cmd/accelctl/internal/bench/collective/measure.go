package collective

import (
	"context"
	"time"

	"github.com/accelkit/accelkit/accel"
)

// sweep measures every operator, root and size with one element type.
func (t elementType[T]) sweep(ctx context.Context, r *runner) error {
	var buffers [2]*accel.Buffer[T]
	for i := range buffers {
		buffer, err := accel.Alloc[T](r.comm.Device(), int(r.MaxBytes/t.bytes))
		if err != nil {
			return err
		}
		defer buffer.Free() //nolint:errcheck // It fails only with the device, which the next call reports.
		buffers[i] = buffer
	}
	for _, op := range r.opList {
		for _, root := range r.rootList {
			for cycle := 0; r.Cycles == 0 || cycle < r.Cycles; cycle++ {
				earlier := len(r.report.Results)
				for size := range r.sizes() {
					share := int(size/t.bytes) / r.collective.shares(r.comm.Size())
					m := measurement[T]{runner: r, kind: t, op: op, at: rankInfo{r.comm.Rank(), r.comm.Size(), root, share}}
					if err := m.row(ctx, buffers); err != nil {
						return err
					}
				}
				if r.Cycles == 0 { // or the report would grow without end
					r.report.dropCorrect(earlier)
				}
			}
		}
	}
	return nil
}

// measurement is one rank's part in one row of the table.
type measurement[T accel.Element] struct {
	*runner
	kind     elementType[T]
	op       string
	at       rankInfo
	dst, src *accel.Buffer[T]
}

func (m *measurement[T]) row(ctx context.Context, buffers [2]*accel.Buffer[T]) error {
	ctx, cancel := m.withTimeout(ctx)
	defer cancel()
	var row []Result
	for _, inPlace := range []bool{false, true} {
		if inPlace && m.collective.neverInPlace {
			break
		}
		m.dst, m.src = views(m.collective, m.at, inPlace, buffers[0], buffers[1])
		result, err := m.measure(ctx)
		if err != nil {
			return err
		}
		result.InPlace = inPlace
		row = append(row, result)
	}
	m.report.Results = append(m.report.Results, row...)
	m.table.row(row)
	return nil
}

func (m *measurement[T]) measure(ctx context.Context) (Result, error) {
	elapsed, err := m.time(ctx)
	if err != nil {
		return Result{}, err
	}
	var wrong int64
	for round := range m.Checks {
		n, err := m.check(ctx, round)
		if err != nil {
			return Result{}, err
		}
		wrong = max(wrong, n)
	}
	everyone, err := allGather(ctx, m.runner, []int64{int64(elapsed), wrong})
	if err != nil {
		return Result{}, err
	}

	ranks := m.at.size
	result := Result{
		Bytes: int64(m.at.share*m.collective.shares(ranks)) * m.kind.bytes, Count: m.at.share,
		Type: m.kind.name, Op: m.op, Root: m.at.root, Checked: m.Checks > 0,
	}
	var nanoseconds float64
	for rank := range ranks {
		nanoseconds += float64(everyone[2*rank]) / float64(ranks) / float64(m.Iters) / float64(m.Aggregate)
		result.Wrong += everyone[2*rank+1]
	}
	// The gathered counts came through the library under test, so never report fewer than this rank found itself.
	result.Wrong = max(result.Wrong, wrong)
	result.TimeUS = nanoseconds / 1e3
	result.AlgBW = float64(result.Bytes) / max(nanoseconds, 1)
	result.BusBW = result.AlgBW * m.collective.busFactor(float64(ranks))
	return result, nil
}

// time returns how long the timed iterations took on this rank.
func (m *measurement[T]) time(ctx context.Context) (time.Duration, error) {
	// Zeros stay zeros however often they are reduced in place.
	if err := m.fill(0); err != nil {
		return 0, err
	}
	if err := m.iterate(ctx, m.Warmup); err != nil {
		return 0, err
	}
	if err := m.barrier(ctx); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := m.iterate(ctx, m.Iters); err != nil {
		return 0, err
	}
	err := m.stream.Sync(ctx)
	return time.Since(start), err
}

func (m *measurement[T]) iterate(ctx context.Context, iterations int) error {
	op := ops[m.op]
	for range iterations {
		for range m.Aggregate {
			if err := queue(m.collective, m.at, m.stream, m.comm, m.dst, m.src, op); err != nil {
				return err
			}
		}
		if m.Blocking || ctx.Err() != nil {
			if err := m.barrier(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// barrier waits for this rank's work and for all the other ranks.
func (m *measurement[T]) barrier(ctx context.Context) error {
	if err := accel.Barrier(m.stream, m.comm); err != nil {
		return err
	}
	return m.stream.Sync(ctx)
}

func (m *measurement[T]) fill(value float64) error {
	if err := m.dst.Fill(m.stream, m.kind.from(value)); err != nil {
		return err
	}
	return m.src.Fill(m.stream, m.kind.from(value))
}

// check runs the operation once on known data, and counts the wrong elements on this rank.
func (m *measurement[T]) check(ctx context.Context, round int) (int64, error) {
	data := newPattern(m.kind, ops[m.op], m.at.size, round)
	if err := m.fill(unwritten); err != nil {
		return 0, err
	}
	if err := data.write(ctx, m.stream, m.src, m.at.rank); err != nil {
		return 0, err
	}
	if err := queue(m.collective, m.at, m.stream, m.comm, m.dst, m.src, ops[m.op]); err != nil {
		return 0, err
	}
	if m.collective.rootOnly && m.at.rank != m.at.root {
		return 0, nil
	}
	return data.countWrong(ctx, m.stream, m.dst, m.collective, m.at)
}
