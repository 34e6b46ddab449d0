package source

import "github.com/accelkit/accelkit/accel/kernel"

// Misbehave does nothing wrong except in one thread, which makes a mistake with the number n.
// The comment on a line is the mistake's name.
func Misbehave(t kernel.Thread, x []int32, mistake, n int) {
	tile := kernel.Shared[int32](t, 19)
	var local [11]int32
	if t.Local() == (kernel.Dim{X: 5, Y: 3}) && t.Group() == (kernel.Dim{X: 2, Z: 1}) {
		switch mistake {
		case 0:
			x[0] = x[n] // read
		case 1:
			x[n] = 1 // write
		case 2:
			tile[n] = 1 // shared
		case 3:
			local[n] = 1 // array
		case 4:
			x[0] = int32(len(x[:n])) // reslice
		case 5:
			x[0] = element(x[2:9], n)
		case 6:
			x[0] = 1 / int32(n) // divide
		case 7:
			x[0] = 1 << n // shift
		case 8:
			for i := range 5 {
				x[1+i*n]++ // loop
			}
		default:
			panic(`100% "sure" \ */ ??/`) // panic
		}
		x[1] = local[0]
	}
	// The rest of the group must not be left waiting.
	t.Barrier()
}

func element(x []int32, i int) int32 {
	return x[i] // helper
}
