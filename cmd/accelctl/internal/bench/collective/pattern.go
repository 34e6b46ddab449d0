package collective

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/accelkit/accelkit/accel"
)

const (
	// An element takes its values from one of 256 columns, chosen by a hash of its
	// index, so that data in the wrong place shows and a result costs no sum over ranks.
	columns = 256
	// Whole numbers up to largest are exact in every type, so the order of a reduction does not matter.
	largest = 120
	// unwritten is what a result buffer is filled with beforehand. No right answer equals it.
	unwritten = 127
	// chunk bounds the host memory that a check takes, in elements.
	chunk = 1 << 20
)

func column(element int) uint8 { return uint8(uint64(element) * 0x9e3779b97f4a7c15 >> 56) }

// pattern is the input and expected result of a verified run. Every rank computes the same one.
type pattern[T accel.Element] struct {
	kind elementType[T]
	// sources has each rank's value in each column, and reduced their reduction.
	sources [][columns]T
	reduced [columns]float64
	// tolerance is relative. It is 0 but for the average of floats, which libraries round differently.
	tolerance float64
}

// newPattern makes the data for op, which is 0 for an operation that only moves it.
func newPattern[T accel.Element](kind elementType[T], op accel.Op, ranks, round int) *pattern[T] {
	p := &pattern[T]{kind: kind, sources: make([][columns]T, ranks)}
	random := rand.New(rand.NewPCG(uint64(round), 0))
	for c := range columns {
		for rank := range ranks {
			value := float64(contribution(random, op, (rank+c)%ranks, ranks))
			p.sources[rank][c] = kind.from(value)
			if rank > 0 {
				value = combine(op, p.reduced[c], value)
			}
			p.reduced[c] = value
		}
		if op == accel.Avg {
			p.reduced[c] /= float64(ranks)
			if kind.epsilon == 0 {
				p.reduced[c] = math.Trunc(p.reduced[c])
			}
			p.tolerance = kind.epsilon * float64(ranks+1)
		}
	}
	return p
}

// contribution returns one rank's input. The inputs for all values of turn, from 0 to ranks-1, reduce to at most largest.
func contribution(random *rand.Rand, op accel.Op, turn, ranks int) int {
	switch {
	case op == accel.Prod && turn < 4:
		return 2 + random.IntN(2)
	case op == accel.Prod:
		return 1
	case op != accel.Sum && op != accel.Avg:
		return 1 + random.IntN(largest)
	case turn >= largest:
		return 0
	}
	return random.IntN(max(largest/ranks, 1) + 1)
}

func combine(op accel.Op, a, b float64) float64 {
	switch op {
	case accel.Prod:
		return a * b
	case accel.Min:
		return min(a, b)
	case accel.Max:
		return max(a, b)
	default:
		return a + b
	}
}

func (p *pattern[T]) write(ctx context.Context, s *accel.Stream, src *accel.Buffer[T], rank int) error {
	host := make([]T, min(src.Len(), chunk))
	for start := 0; start < src.Len(); start += chunk {
		host = host[:min(src.Len()-start, chunk)]
		for i := range host {
			host[i] = p.sources[rank][column(start+i)]
		}
		if err := src.Slice(start, start+len(host)).Write(ctx, s, host); err != nil {
			return err
		}
	}
	return nil
}

// countWrong reads a result and counts the elements that are not what they should be.
func (p *pattern[T]) countWrong(ctx context.Context, s *accel.Stream, dst *accel.Buffer[T], c collective, at rankInfo) (int64, error) {
	var wrong int64
	host := make([]T, min(dst.Len(), chunk))
	for start := 0; start < dst.Len(); start += chunk {
		host = host[:min(dst.Len()-start, chunk)]
		if err := dst.Slice(start, start+len(host)).Read(ctx, s, host); err != nil {
			return 0, err
		}
		for i, got := range host {
			if rank, element := c.origin(at, start+i); !p.isCorrect(got, c.reduces, rank, column(element)) {
				wrong++
			}
		}
	}
	return wrong, nil
}

func (p *pattern[T]) isCorrect(got T, reduced bool, rank int, column uint8) bool {
	if !reduced {
		return got == p.sources[rank][column]
	}
	want := p.reduced[column]
	return math.Abs(p.kind.value(got)-want) <= want*p.tolerance // false for NaN
}
