package strict

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func members(s *byteSet) []bool {
	bytes := make([]bool, pageBytes)
	for i := range bytes {
		bytes[i] = s.word(i/wordBytes)>>(i%wordBytes)&1 != 0
	}
	return bytes
}

func TestSetAgreesWithASliceOfFlags(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	randomRange := func() (lo, hi int) {
		unit := []int{1, 4, wordBytes}[random.IntN(3)]
		lo = random.IntN(pageBytes/unit) * unit
		return lo, min(pageBytes, lo+unit*(1+random.IntN(1<<random.IntN(9))))
	}
	var s byteSet
	var b setBuilder
	want := make([]bool, pageBytes)
	for range 2000 {
		var operand byteSet
		flags := make([]bool, pageBytes)
		pieces := 1 + random.IntN(3)
		for range pieces {
			lo, hi := randomRange()
			for i := lo; i < hi; i++ {
				flags[i] = true
			}
			b.add(lo, hi)
			operand = rangeOf(lo, hi, nil)
		}
		if built := b.take(); pieces > 1 {
			operand = *built
		}
		require.True(t, slices.Equal(flags, members(&operand)))

		shared, missing := -1, -1
		for i, in := range slices.Backward(flags) {
			if in && want[i] {
				shared = i
			} else if in {
				missing = i
			}
		}
		require.Equal(t, shared, s.firstShared(&operand))
		require.Equal(t, missing, s.firstMissing(&operand))

		adding := random.IntN(2) == 0
		for i, in := range flags {
			want[i] = in && adding || !in && want[i]
		}
		switch {
		case !adding:
			s.remove(&operand)
		case random.IntN(2) == 0:
			s.add(&operand)
		default:
			for i := range pageWords {
				s.addToWord(i, operand.word(i))
			}
		}
		require.True(t, slices.Equal(want, members(&s)))
	}
}
