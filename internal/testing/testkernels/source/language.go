package source

import "github.com/accelkit/accelkit/accel/kernel"

// Control takes a different path in every thread.
func Control(t kernel.Thread, out []int32) {
	n := t.Index()
	out = results(t, out)
	for v := n + 1; v != 1; out[0]++ {
		if v%2 == 0 {
			v /= 2
			continue
		}
		v = 3*v + 1
	}
rows:
	for i := range n % 7 {
		for j := range int32(5) {
			switch (i + int(j) + n) % 9 {
			case 0:
				continue rows
			case 1, 2:
				out[1] += j
				fallthrough
			case 3:
				if j == 2 {
					break
				}
				out[2]++
			case 8:
				break rows
			default:
				out[3] ^= j << i
			}
		}
	}
	if n < len(out) && out[n] == 0 || n%3 == 0 {
		return
	}
	quotient, rest := divide(int32(n), 7)
	out[4], out[5] = clamp(quotient, 2, 9), int32(clamp(uint8(rest), 1, 4))
}

func divide(a, b int32) (quotient, rest int32) {
	for rest = a; rest >= b; rest -= b {
		quotient++
	}
	return
}

func clamp[T kernel.Number](v, low, high T) T { return min(max(v, low), high) }

type point struct{ x, y int32 }

type path struct {
	closed bool
	points [3]point
}

func (p path) reversed() path {
	p.points[0], p.points[2] = p.points[2], p.points[0]
	p.closed = !p.closed
	return p
}

// Values copies arrays and structs, and takes slices of slices.
func Values(t kernel.Thread, out, in []int32) {
	n := t.Index()
	out = results(t, out)
	var p path
	p.points[n%3] = point{int32(n), in[n]}
	q := p.reversed()
	for i, at := range q.points {
		q.points[2].x = 99 // The range is over a copy.
		out[2*i], out[2*i+1] = at.x+p.points[i].y, at.y
	}
	if q.closed && p.points[1] == q.points[1] && p != q {
		out[6] = q.points[2].x
	}
	var grid [2][4]int32
	grid[n%2][n%4] = 7
	row := grid[1]
	grid[1][3] = 8
	out[7], out[8] = row[3], grid[1][3]

	part := in[n%5 : 8 : 12]
	longer := part[1:cap(part)]
	out[9], out[10], out[11] = int32(len(part)), int32(cap(longer)), longer[len(longer)-1]
	out[12] = int32(len(in[len(in):])) + unchecked(longer, 2)
}

//accel:nobounds
func unchecked(s []int32, i int) int32 { return s[1:][i] }

// Options is a struct that a launch passes.
type Options struct {
	Small  int8
	Corner struct{ X, Y uint16 }
	On     bool
	Scale  float32
}

// Arguments takes every kind of argument, in an order that needs padding.
func Arguments(_ kernel.Thread, a int8, out []int64, b int64, c uint8, o Options, d int16, empty []uint8,
	e uint32, h kernel.Float16, f uint64, g int, flag bool, brain kernel.BFloat16,
) {
	for i, v := range [...]int64{
		int64(a), b, int64(c), int64(d), int64(e), int64(f), int64(g), int64(h.Bits()), int64(brain.Bits()),
		int64(o.Small), int64(o.Corner.X), int64(o.Corner.Y), int64(o.Scale * 8), int64(len(empty[0:])), int64(len(out)),
	} {
		out[i] = v
	}
	if flag && !o.On {
		out[15] = 1
	}
}

// Coordinates stores all that a thread knows of its place.
func Coordinates(t kernel.Thread, out []int32) {
	at, groups, size := t.Global(), t.Groups(), t.GroupSize()
	out = out[((at.Z*groups.Y*size.Y+at.Y)*groups.X*size.X+at.X)*16:]
	for i, d := range [...]kernel.Dim{at, t.Local(), t.Group(), size, groups} {
		out[3*i], out[3*i+1], out[3*i+2] = int32(d.X), int32(d.Y), int32(d.Z)
	}
	out[15] += int32(t.Index()) + 1
}
