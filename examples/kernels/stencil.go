package kernels

import "github.com/accelkit/accelkit/accel/kernel"

// Plate is a rectangle of cells through which heat spreads. None leaves at its edges.
type Plate struct {
	Width, Height int
	// Rate is the share of a difference that flows to a neighbour in one step, at most 0.25.
	Rate float32
}

// at returns the temperature of the cell nearest to (x, y).
func (p Plate) at(cells []float32, x, y int) float32 {
	x, y = min(max(x, 0), p.Width-1), min(max(y, 0), p.Height-1)
	return cells[y*p.Width+x]
}

// Diffuse takes one step of the heat equation, from src to dst, with a five-point
// stencil. Launch it with a thread for each cell.
func Diffuse(t kernel.Thread, dst, src []float32, p Plate) {
	x, y := t.Global().X, t.Global().Y
	if x >= p.Width || y >= p.Height {
		return
	}
	here := p.at(src, x, y)
	around := p.at(src, x-1, y) + p.at(src, x+1, y) + p.at(src, x, y-1) + p.at(src, x, y+1)
	dst[y*p.Width+x] = here + p.Rate*(around-4*here)
}
