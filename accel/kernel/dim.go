package kernel

// Dim is a size or a position in a grid of up to three dimensions.
// As a size, a Y or Z left at 0 counts as 1.
type Dim struct {
	X int `json:"x"`
	Y int `json:"y"`
	Z int `json:"z"`
}

// count returns how many positions a size has.
func (d Dim) count() int { return d.X * d.Y * d.Z }

// position returns the i'th position in a size, with X varying fastest.
func (d Dim) position(i int) Dim { return Dim{i % d.X, i / d.X % d.Y, i / (d.X * d.Y)} }
