package simt

import "github.com/accelkit/accelkit/accel/kernel"

// shape is how lanes lie in a group. Affine values follow the axes along which
// the group has more than one thread, so a column counts as a row.
type shape struct {
	size  kernel.Dim
	lanes int
	// extent is the group's size along each such axis, then 1. axis maps X, Y and Z to them, or to -1.
	extent [3]int64
	axis   [3]int
	places [][3]int32 // of each lane

	rows []row // room for the result of split
}

// row is neighbouring lanes over which an affine value goes up from first by its first step.
type row struct {
	span
	first int64
}

func (s *shape) resize(size kernel.Dim) {
	if s.size == size {
		return
	}
	s.size, s.lanes, s.extent = size, size.X*size.Y*size.Z, [3]int64{1, 1, 1}
	used := 0
	for i, n := range axes(size) {
		if s.axis[i] = -1; n > 1 {
			s.axis[i], s.extent[used] = used, n
			used++
		}
	}
	s.places = s.places[:0]
	for lane := range int64(s.lanes) {
		x, y := s.extent[0], s.extent[1]
		s.places = append(s.places, [3]int32{int32(lane % x), int32(lane / x % y), int32(lane / x / y)})
	}
}

func axes(d kernel.Dim) [3]int64 { return [3]int64{int64(d.X), int64(d.Y), int64(d.Z)} }

// at returns a uniform or affine value in one lane.
func (s *shape) at(r *register, lane int) int64 {
	p := &s.places[lane]
	return r.bits + r.steps[0]*int64(p[0]) + r.steps[1]*int64(p[1]) + r.steps[2]*int64(p[2])
}

// bounds returns the least and greatest of a uniform or affine integer over all
// lanes, active or not. It fails for one so large that it might wrap on the way.
func (s *shape) bounds(r *register) (lo, hi int64, ok bool) {
	const largestBase, largestStep = 1 << 60, 1 << 48
	lo, hi = r.bits, r.bits
	ok = r.form != varying && -largestBase < lo && lo < largestBase
	for i, step := range &r.steps {
		ok = ok && -largestStep < step && step < largestStep
		reach := step * (s.extent[i] - 1)
		lo, hi = lo+min(reach, 0), hi+max(reach, 0)
	}
	return lo, hi, ok
}

// split cuts a mask into rows of a uniform or affine value. They last until the next call.
func (s *shape) split(r *register, k mask) []row {
	width, height := s.extent[0], s.extent[1]
	straight := (height == 1 || r.steps[1] == r.steps[0]*width) && (s.extent[2] == 1 || r.steps[2] == r.steps[0]*width*height)
	rows := s.rows[:0]
	for _, rest := range k {
		for rest.lo < rest.hi {
			end := rest.hi
			if !straight {
				end = min(end, rest.lo+int(width)-int(s.places[rest.lo][0]))
			}
			rows = append(rows, row{span{rest.lo, end}, s.at(r, rest.lo)})
			rest.lo = end
		}
	}
	s.rows = rows
	return rows
}

// expand writes out an affine value.
func (s *shape) expand(to []int64, r *register, hull span) {
	step := r.steps[0]
	for _, row := range s.split(r, mask{hull}) {
		v, to := row.first, to[row.lo:row.hi]
		for i := range to {
			to[i] = v
			v += step
		}
	}
}
