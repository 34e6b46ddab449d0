package collective

import (
	"context"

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
					share := r.collective.share(size, t.bytes, r.comm.Size())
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
	took, err := m.time(ctx)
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
	everyone, err := allGather(ctx, m.runner, []int64{int64(took.total), wrong})
	if err != nil {
		return Result{}, err
	}

	ranks := m.at.size
	result := Result{
		Bytes: int64(m.at.share*m.collective.shares(ranks)) * m.kind.bytes, Count: m.at.share,
		Type: m.kind.name, Op: m.op, Root: m.at.root, Checked: m.Checks > 0,
	}
	operations := float64(m.Iters) * float64(m.Aggregate) * float64(max(m.GraphLaunches, 1))
	times := make([]float64, ranks)
	for rank := range ranks {
		times[rank] = float64(everyone[2*rank]) / operations
		result.Wrong += everyone[2*rank+1]
	}
	// The gathered counts came through the library under test, so never report fewer than this rank found itself.
	result.Wrong = max(result.Wrong, wrong)
	nanoseconds := m.Average.of(times)
	result.TimeUS, result.CPUTimeUS = nanoseconds/1e3, float64(took.queueing)/operations/1e3
	result.AlgBW = float64(result.Bytes) / max(nanoseconds, 1)
	result.BusBW = result.AlgBW * m.collective.busFactor(float64(ranks))
	return result, nil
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
	once, release, err := m.batch(1, m.GraphLaunches > 0)
	if err != nil {
		return 0, err
	}
	defer release()
	if err := once(); err != nil {
		return 0, err
	}
	if m.collective.rootOnly && m.at.rank != m.at.root {
		return 0, nil
	}
	return data.countWrong(ctx, m.stream, m.dst, m.collective, m.at)
}
