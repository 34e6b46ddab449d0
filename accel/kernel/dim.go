package kernel

// Dim is a size or a position in a grid of up to three dimensions.
// As a size, a Y or Z left at 0 counts as 1.
type Dim struct {
	X int `json:"x"`
	Y int `json:"y"`
	Z int `json:"z"`
}
