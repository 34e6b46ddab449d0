package source

import "github.com/accelkit/accelkit/accel/kernel"

// Exchange passes values around a group of up to 256 threads, through shared
// memory of two types and through device memory, with barriers in a loop and in a helper.
func Exchange(t kernel.Thread, data []int64) {
	i, n := t.Local().X, t.GroupSize().X
	data = data[t.Group().X*n:][:n]
	bytes := kernel.Shared[uint8](t, 257)
	v := data[i]
	for round := range 2 + t.Group().X {
		bytes[i] = uint8(v)
		v = 3*fromNeighbour(t, v, 33*round+1) + int64(bytes[n-1-i])
		t.Barrier()
	}
	data[i] = v
	t.Barrier()
	v += data[(i+n/2)%n]
	t.Barrier()
	data[i] = v
}

func fromNeighbour(t kernel.Thread, v int64, distance int) int64 {
	words := kernel.Shared[int64](t, 256)
	words[t.Local().X] = v
	t.Barrier()
	return words[(t.Local().X+distance)%t.GroupSize().X]
}

// GroupInt8 reduces and scans.
func GroupInt8(t kernel.Thread, out, in []int8) { groupOps(t, out, in) }

// GroupUint32 reduces and scans.
func GroupUint32(t kernel.Thread, out, in []uint32) { groupOps(t, out, in) }

// GroupInt64 reduces and scans.
func GroupInt64(t kernel.Thread, out, in []int64) { groupOps(t, out, in) }

// GroupFloat32 reduces and scans.
func GroupFloat32(t kernel.Thread, out, in []float32) { groupOps(t, out, in) }
