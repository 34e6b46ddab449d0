package kernels

import "github.com/accelkit/accelkit/accel/kernel"

// MaxTopK is the most results that [TopK] finds.
const MaxTopK = 16

// noRow ranks after every real row that has the same score.
const noRow = 1<<31 - 1

// Dot sets scores[i] to the dot product of query and row i of vectors. Launch it
// with a group, of any width, for each row.
func Dot(t kernel.Thread, scores, vectors, query []float32) {
	row := vectors[t.Group().X*len(query):][:len(query)]
	var sum float32
	for i := t.Local().X; i < len(query); i += t.GroupSize().X {
		sum += row[i] * query[i]
	}
	sum = kernel.ReduceSum(t, sum)
	if t.Local().X == 0 {
		scores[t.Group().X] = sum
	}
}

type match struct {
	score float32
	row   int32
}

func (m match) beats(other match) bool {
	return m.score > other.score || m.score == other.score && m.row < other.row
}

// TopK fills rows with the indexes of the highest scores, best first, and the
// lower index first among equals. It passes over NaNs, and writes -1 where it
// runs out of scores. Launch it with one group.
func TopK(t kernel.Thread, rows []int32, scores []float32) {
	k := len(rows)
	if k > MaxTopK {
		panic("TopK finds at most 16 rows")
	}

	// Each thread keeps its k best in order. The spare slot takes what drops off the end.
	var best [MaxTopK + 1]match
	for i := range best {
		best[i] = match{kernel.Inf(-1), noRow}
	}
	for i := t.Local().X; i < len(scores); i += t.GroupSize().X {
		m, slot := match{scores[i], int32(i)}, k
		for ; slot > 0 && m.beats(best[slot-1]); slot-- {
			best[slot] = best[slot-1]
		}
		best[slot] = m
	}

	// In each round, every thread offers the best that it has left.
	next := 0
	for rank := range rows {
		offer := best[next]
		if offer.score != kernel.ReduceMax(t, offer.score) {
			offer.row = noRow
		}
		switch winner := kernel.ReduceMin(t, offer.row); {
		case winner == noRow && t.Local().X == 0:
			rows[rank] = -1
		case winner != noRow && winner == offer.row:
			rows[rank] = winner
			next++
		}
	}
}
