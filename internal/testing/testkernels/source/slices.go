package source

import "github.com/accelkit/accelkit/accel/kernel"

// window contains slices, each of which may be of device memory or of shared memory.
type window struct {
	from, to []int32
	step     int32
}

func (w window) swapped() window { return window{w.to, w.from, w.step + 1} }

func halves(x []int32) (low, high []int32) { return x[:len(x)/2], x[len(x)/2:] }

func either(first bool, a, b []int32) []int32 {
	if first {
		return a
	}
	return b
}

func total(x []int32) (sum int32) {
	for _, v := range x {
		sum += v
	}
	return sum
}

// Slices uses slices whose memory is known only at run time, in variables, structs, arrays and results.
// It is for groups of 32 threads, and each group has 64 elements of data.
func Slices(t kernel.Thread, out, data []int32) {
	const n = 32
	i := t.Local().X
	out, data = results(t, out), data[t.Group().X*2*n:][:2*n]
	tile := kernel.Shared[int32](t, 2*n)
	tile[i], tile[n+i] = int32(i), -data[i]
	t.Barrier()

	// One helper serves each memory, and then both.
	mine := either(i%3 == 0, tile, data)
	out[0], out[1], out[2] = total(tile), total(data), total(mine[i:])
	low, high := halves(mine)
	out[3], out[4] = low[i]-high[i], int32(len(low)+cap(low)<<8+cap(high)<<16)
	for k, x := range [3][]int32{data[1:], tile[2:], nil} {
		out[5+k] = total(x) + int32(len(x))
	}
	t.Barrier()

	// The two memories change places in each round.
	w := window{from: data[:n], to: tile[n:]}
	for range 3 + t.Group().X {
		w.to[i] = 3*w.from[(i+5)%n] + w.step
		t.Barrier()
		w = w.swapped()
	}
	out[8], out[9] = w.from[n-1-i], w.to[n-1-i]
	t.Barrier()
	high[i]++
	out[10], out[11] = tile[n+i], data[n+i]
}
