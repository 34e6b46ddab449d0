package simt

// span is the lanes from lo up to hi.
type span struct{ lo, hi int }

// mask is a set of lanes, as sorted spans that are not adjacent. A statement or a condition returns
// masks in its own storage, which last until it runs again.
type mask []span

// hull returns the span from a mask's first lane to its last.
func (k mask) hull() span { return span{k[0].lo, k[len(k)-1].hi} }

func (k mask) count() int {
	n := 0
	for _, s := range k {
		n += s.hi - s.lo
	}
	return n
}

// with adds lanes that come after all of k's.
func (k mask) with(lo, hi int) mask {
	switch last := len(k) - 1; {
	case lo >= hi:
	case last >= 0 && k[last].hi == lo:
		k[last].hi = hi
	default:
		return append(k, span{lo, hi})
	}
	return k
}

// union returns, in buf, the lanes of two masks that have none in common.
func union(buf, a, b mask) mask {
	buf = buf[:0]
	for len(a) > 0 || len(b) > 0 {
		if len(a) == 0 || len(b) > 0 && b[0].lo < a[0].lo {
			a, b = b, a
		}
		buf, a = buf.with(a[0].lo, a[0].hi), a[1:]
	}
	return buf
}

// reconvergence collects the lanes that reach one point in the code by different paths.
type reconvergence struct{ lanes, spare mask }

func (g *reconvergence) reset() { g.lanes = g.lanes[:0] }

func (g *reconvergence) add(k mask) {
	if len(k) > 0 {
		g.lanes, g.spare = union(g.spare, g.lanes, k), g.lanes
	}
}

// divergence is the storage for the two masks into which a condition divides lanes.
type divergence struct {
	yes, no mask
	halves  [2]span
}

func (p *divergence) reset() { p.yes, p.no = p.yes[:0], p.no[:0] }

func (p *divergence) add(lo, hi int, yes bool) {
	if yes {
		p.yes = p.yes.with(lo, hi)
	} else {
		p.no = p.no.with(lo, hi)
	}
}

// splitAt divides a mask of one span into the lanes before at and the rest.
func (p *divergence) splitAt(k mask, at int) (before, rest mask) {
	if s := k[0]; s.lo < at && at < s.hi {
		p.halves = [2]span{{s.lo, at}, {at, s.hi}}
		return p.halves[:1], p.halves[1:]
	}
	return uniformBranch(k, at > k[0].lo)
}

// uniformBranch returns the two masks of a condition that is the same in every lane.
func uniformBranch(k mask, yes bool) (mask, mask) {
	if yes {
		return k, nil
	}
	return nil, k
}
