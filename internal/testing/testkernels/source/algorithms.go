package source

import "github.com/accelkit/accelkit/accel/kernel"

// Axpy adds a times x to y, in a grid that may be larger than y.
func Axpy(t kernel.Thread, a float32, x, y []float32) {
	if t.Index() < len(y) {
		y[t.Index()] += a * x[t.Index()]
	}
}

// PartialSums sums x in a grid-stride loop, to one element of out for each group.
func PartialSums(t kernel.Thread, out, x []float32) {
	var sum float32
	for i := t.Index(); i < len(x); i += t.Groups().X * t.GroupSize().X {
		sum += x[i]
	}
	storeGroupSum(t, out, sum)
}

func storeGroupSum(t kernel.Thread, out []float32, v float32) {
	if sum := kernel.ReduceSum(t, v); t.Local().X == 0 {
		out[t.Group().X] = sum
	}
}

// PrefixSums gives each group a row of x, and writes its inclusive and exclusive
// prefix sums. A row is scanned in steps of the group's size, with a carry.
func PrefixSums(t kernel.Thread, inclusive, exclusive, x []int32, cols int) {
	var carry int32
	for base := 0; base < cols; base += t.GroupSize().X {
		col, v := base+t.Local().X, int32(0)
		i := t.Group().X*cols + col
		if col < cols {
			v = x[i]
		}
		through, before := kernel.ScanSum(t, v), kernel.ExclusiveScanSum(t, v)
		if col < cols {
			inclusive[i], exclusive[i] = carry+through, carry+before
		}
		carry += kernel.ReduceSum(t, v)
	}
}

// Tile is the side of the squares that TiledTranspose and TiledProduct keep in shared memory.
const Tile = 16

// padded reads a matrix that is surrounded by zeros.
func padded(matrix []float32, rows, cols, row, col int) float32 {
	if row >= rows || col >= cols {
		return 0
	}
	return matrix[row*cols+col]
}

// TiledTranspose moves a tile with each group, which is Tile threads wide and of any height.
func TiledTranspose(t kernel.Thread, dst, src []float32, rows, cols int) {
	tile := kernel.Shared[float32](t, Tile*Tile)
	top, left, x := t.Group().Y*Tile, t.Group().X*Tile, t.Local().X
	for y := t.Local().Y; y < Tile; y += t.GroupSize().Y {
		tile[x*Tile+y] = padded(src, rows, cols, top+y, left+x)
	}
	t.Barrier()
	for y := t.Local().Y; y < Tile && left+y < cols && top+x < rows; y += t.GroupSize().Y {
		dst[(left+y)*rows+top+x] = tile[y*Tile+x]
	}
}

// TiledProduct multiplies a (m by k) and b (k by n) into c, in square groups of side Tile.
func TiledProduct(t kernel.Thread, c, a, b []float32, m, n, k int) {
	left, right := kernel.Shared[float32](t, Tile*Tile), kernel.Shared[float32](t, Tile*Tile)
	l, g, sum := t.Local(), t.Global(), float32(0)
	for base := 0; base < k; base += Tile {
		left[l.Y*Tile+l.X], right[l.Y*Tile+l.X] = padded(a, m, k, g.Y, base+l.X), padded(b, k, n, base+l.Y, g.X)
		t.Barrier()
		for i := range Tile {
			sum += left[l.Y*Tile+i] * right[i*Tile+l.X]
		}
		t.Barrier()
	}
	if g.Y < m && g.X < n {
		c[g.Y*n+g.X] = sum
	}
}

// RowSoftmax replaces each group's row of x by its softmax.
func RowSoftmax(t kernel.Thread, x []float32, cols int) {
	row, n := x[t.Group().X*cols:][:cols], t.GroupSize().X
	largest, sum := kernel.Inf(-1), float32(0)
	for i := t.Local().X; i < cols; i += n {
		largest = max(largest, row[i])
	}
	largest = kernel.ReduceMax(t, largest)
	for i := t.Local().X; i < cols; i += n {
		row[i] = kernel.Exp(row[i] - largest)
		sum += row[i]
	}
	sum = kernel.ReduceSum(t, sum)
	for i := t.Local().X; i < cols; i += n {
		row[i] /= sum
	}
}

// RowNorm normalises each group's row of x, stored in bfloat16, and applies a gain and a bias.
func RowNorm(t kernel.Thread, x, gain, bias []kernel.BFloat16, epsilon float32) {
	row, n := x[t.Group().X*len(gain):][:len(gain)], t.GroupSize().X
	var sum, squares float32
	for i := t.Local().X; i < len(row); i += n {
		v := row[i].Float32()
		sum, squares = sum+v, squares+v*v
	}
	mean := kernel.ReduceSum(t, sum) / float32(len(row))
	deviation := kernel.Sqrt(kernel.ReduceSum(t, squares)/float32(len(row)) - mean*mean + epsilon)
	for i := t.Local().X; i < len(row); i += n {
		row[i] = kernel.ToBFloat16((row[i].Float32()-mean)/deviation*gain[i].Float32() + bias[i].Float32())
	}
}

// Image is the shape of what Blur works on, and the weight of a cell's neighbours.
type Image struct {
	Width, Height int
	Weight        float32
}

func (m Image) nearest(cells []float32, x, y int) float32 {
	return cells[min(max(y, 0), m.Height-1)*m.Width+min(max(x, 0), m.Width-1)]
}

// Blur is a five-point stencil, in a grid that may be larger than the image.
func Blur(t kernel.Thread, dst, src []float32, m Image) {
	x, y := t.Global().X, t.Global().Y
	if x >= m.Width || y >= m.Height {
		return
	}
	around := m.nearest(src, x-1, y) + m.nearest(src, x+1, y) + m.nearest(src, x, y-1) + m.nearest(src, x, y+1)
	dst[y*m.Width+x] = m.nearest(src, x, y) + m.Weight*around
}

// RowDots gives each group a row of the matrix, and writes its dot product with x.
func RowDots(t kernel.Thread, out, matrix, x []float32) {
	var sum float32
	for i := t.Local().X; i < len(x); i += t.GroupSize().X {
		sum += matrix[t.Group().X*len(x)+i] * x[i]
	}
	storeGroupSum(t, out, sum)
}

// MaxLargest is the most indexes that Largest finds.
const MaxLargest = 16

type candidate struct {
	value float32
	index int32
}

// Largest writes the indexes of the largest values of x, with one group. Each thread keeps
// a sorted array of structs, and in each round the thread with the best head advances.
func Largest(t kernel.Thread, out []int32, x []float32) {
	if len(out) > MaxLargest {
		panic("too many indexes")
	}
	var best [MaxLargest + 1]candidate
	for i := range best {
		best[i].value = kernel.Inf(-1)
	}
	for i := t.Local().X; i < len(x); i += t.GroupSize().X {
		slot := len(out)
		for ; slot > 0 && x[i] > best[slot-1].value; slot-- {
			best[slot] = best[slot-1]
		}
		best[slot] = candidate{x[i], int32(i)}
	}
	next := 0
	for rank := range out {
		head := best[next]
		if head.value < kernel.ReduceMax(t, head.value) {
			head.index = int32(len(x))
		}
		switch kernel.ReduceMin(t, head.index) {
		case int32(len(x)):
			panic("no thread has the largest value")
		case head.index:
			out[rank] = head.index
			next++
		}
	}
}
