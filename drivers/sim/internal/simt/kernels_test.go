package simt_test

// These kernels are both compiled by Go, as the oracle, and loaded from this
// file's text. Each thread reads anything of in and writes its own row of out.

import (
	"math"
	"math/bits"

	"github.com/accelkit/accelkit/accel/kernel"
)

const rowLen = 48

func rank(t kernel.Thread) int {
	l, size := t.Local(), t.GroupSize()
	return (l.Z*size.Y+l.Y)*size.X + l.X
}

func threads(t kernel.Thread) int { return t.GroupSize().X * t.GroupSize().Y * t.GroupSize().Z }

func own(t kernel.Thread, out, in []int64) (row []int64, a, b int64) {
	g, n := t.Group(), t.Groups()
	i := ((g.Z*n.Y+g.Y)*n.X+g.X)*threads(t) + rank(t)
	return out[i*rowLen:][:rowLen], in[i%len(in)], in[(i*7+i/len(in))%len(in)]
}

func flag(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func mix(h int64, v int64) int64 { return (h^v)*0x100000001b3 + 1 }

type integer interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int | ~uint
}

func operators[T integer](a, b T) (h int64) {
	results := [...]T{a + b, a - b, a * b, a & b, a | b, a ^ b, a &^ b, -a, ^a, min(a, b), max(a, b, 3),
		a << uint8(b), a >> uint8(b), a << (b & 7), a >> (b & 63), a << 3, a >> 5, a / 7, a % 100, 1 << (b & 15)}
	for _, r := range results {
		h = mix(h, int64(r))
	}
	if b != 0 {
		h = mix(mix(h, int64(a/b)), int64(a%b))
	}
	h = mix(h, flag(a < b)+2*flag(a <= b)+4*flag(a > b)+8*flag(a >= b)+16*flag(a == b)+32*flag(a != b))
	return mix(mix(h, int64(math.Float32bits(float32(a)))), int64(math.Float64bits(float64(a))))
}

func everyType(row []int64, a, b int64) {
	row[0], row[1] = operators(int8(a), int8(b)), operators(uint8(a), uint8(b))
	row[2], row[3] = operators(int16(a), int16(b)), operators(uint16(a), uint16(b))
	row[4], row[5] = operators(int32(a), int32(b)), operators(uint32(a), uint32(b))
	row[6], row[7] = operators(a, b), operators(uint64(a), uint64(b))
}

// Integers tries operands that vary, that are affine, and that are uniform.
func Integers(t kernel.Thread, out, in []int64) {
	row, a, b := own(t, out, in)
	l, same := t.Local(), in[t.Group().X]
	everyType(row, a, b)
	everyType(row[8:], int64(3*l.X-5*l.Y+l.Z-9), int64(4-l.X))
	everyType(row[16:], int64(t.Index()+120), int64(t.Group().X*200+1))
	everyType(row[24:], same, in[t.Group().X+5])
	everyType(row[32:], same+int64(l.X)*same, int64(l.Y))
	everyType(row[40:], int64(2*l.X), 6)
}

func canonical[T float32 | float64](f T) int64 {
	if math.IsNaN(float64(f)) {
		return -1
	}
	return int64(math.Float64bits(float64(f)))
}

func floatOperators[T float32 | float64](a, b T) (h int64) {
	for _, r := range [...]T{a + b, a - b, a * b, a / b, -a, min(a, b), max(a, b), T(a*b) + a, a * 0.1} { //nolint:unconvert // The conversion forbids fusing.
		h = mix(h, canonical(r))
	}
	if a > -100 && a < 100 {
		h = mix(h, int64(int8(a)))
	}
	return mix(h, flag(a < b)+2*flag(a <= b)+4*flag(a > b)+8*flag(a >= b)+16*flag(a == b)+32*flag(a != b))
}

func Floats(t kernel.Thread, out, in []int64) {
	row, a, b := own(t, out, in)
	x, y := math.Float64frombits(uint64(a)), float64(b)/16
	f, g := math.Float32frombits(uint32(a)), float32(y)
	row[0], row[1], row[2] = floatOperators(x, y), floatOperators(f, g), floatOperators(g, float32(t.Group().X))
	sin, cos := math.Sincos(y)
	for i, r := range [...]float64{math.Sqrt(x), math.FMA(x, y, x), math.Mod(y, 3), math.Max(x, y), math.Min(x, y), math.Round(y),
		math.Pow(y, 2.5), math.Copysign(y, -1), sin, cos, math.Inf(int(b)), math.Max(math.NaN(), math.Inf(1))} {
		row[3+i] = canonical(r)
	}
	for i, r := range [...]float32{kernel.Sqrt(f), kernel.FMA(f, g, f), kernel.Exp(g), kernel.Floor(g), kernel.Atan2(f, g),
		kernel.ToFloat16(g).Float32(), kernel.ToBFloat16(f).Float32(), kernel.Float16FromBits(uint16(a)).Float32(), kernel.Inf(int(a))} {
		row[16+i] = canonical(r)
	}
	row[30] = flag(math.IsNaN(x)) + 2*flag(math.IsInf(x, int(b))) + 4*flag(math.Signbit(y)) + 8*flag(kernel.IsInf(f, 0)) + 16*flag(kernel.IsNaN(f))
	row[31] = flag(kernel.ToFloat16(g) == kernel.Float16{}) + int64(kernel.ToBFloat16(g).Bits())
}

func Bits(t kernel.Thread, out, in []int64) {
	row, a, b := own(t, out, in)
	x, y := uint64(a), uint64(b)
	for i, n := range [...]int{bits.OnesCount(uint(x)), bits.OnesCount8(uint8(x)), bits.OnesCount16(uint16(x)), bits.OnesCount32(uint32(x)),
		bits.LeadingZeros64(x), bits.LeadingZeros32(uint32(x)), bits.LeadingZeros16(uint16(x)), bits.Len8(uint8(x)), bits.Len(uint(x)),
		bits.TrailingZeros64(x), bits.TrailingZeros32(uint32(x)), bits.TrailingZeros16(uint16(x)), bits.TrailingZeros8(uint8(x))} {
		row[i] = int64(n)
	}
	sum, carry := bits.Add64(x, y, x&1)
	difference, borrow := bits.Sub64(x, y, y&1)
	hi, lo := bits.Mul64(x, y)
	for i, n := range [...]uint64{bits.Reverse64(x), uint64(bits.Reverse32(uint32(x))), uint64(bits.Reverse16(uint16(x))),
		uint64(bits.Reverse8(uint8(x))), bits.ReverseBytes64(x), uint64(bits.ReverseBytes16(uint16(x))), bits.RotateLeft64(x, int(b)),
		uint64(bits.RotateLeft32(uint32(x), int(b))), uint64(bits.RotateLeft8(uint8(x), int(b))), sum, carry, difference, borrow, hi, lo,
		combine(bits.Add32(uint32(x), uint32(y), 1)), combine(bits.Sub32(uint32(x), uint32(y), 1)), combine(bits.Mul32(uint32(x), uint32(y)))} {
		row[16+i] = int64(n)
	}
}

func combine(hi, lo uint32) uint64 { return uint64(hi)<<32 | uint64(lo) }

func firstFactor(n int) (factor int, found bool) {
	for factor = 2; factor*factor <= n; factor++ {
		if n%factor == 0 {
			return factor, true
		}
	}
	return
}

func Control(t kernel.Thread, out, in []int64) {
	row, a, b := own(t, out, in)
outer:
	for i := range int(a & 15) {
		for j := rank(t) % 5; j < 9; j += 2 {
			switch {
			case (i+j)%7 == 0:
				continue outer
			case i*j > 40:
				break outer
			case j == 4:
				if b&1 == 0 {
					break
				}
				continue
			default:
				row[0] += int64(j)
			}
			row[1] = mix(row[1], int64(i))
		}
		row[2]++
	}
	switch n := b & 7; n {
	case 0, 1:
		row[3]++
		fallthrough
	default: //nolint:gocritic // Its place in the middle is what is tested.
		row[3] += 10
		fallthrough
	case 5:
		row[3] += 100
	case mix(a, 0) & 7:
		row[3] = -1
	}
	for n := int(a & 255); ; n++ {
		factor, found := firstFactor(n)
		if !found {
			break
		}
		row[4] += int64(factor)
	}
	for i, j := 0, rank(t); flag(i < j) == 1 && i < 6; i, j = i+1, j-1 {
		row[5] += int64(i * j)
	}
	var last uint8
	for last = range uint8(b & 3) {
		last += 9
	}
	if row[6] = int64(last); rank(t) >= 3 && a&2 == 0 {
		return
	}
	row[7] = 1
}

type point struct {
	x  float32
	id int16
}

type path struct {
	point
	steps [3]point
	data  []int64
}

func (p point) moved(by float32) point { return point{id: p.id + 1, x: p.x + by} }

type pair[T any] struct{ first, second T }

func (p pair[T]) swapped() pair[T] { return pair[T]{p.second, p.first} }

func widen[H interface{ Float32() float32 }](h H) float32 { return h.Float32() }

type doubled float32

func (d doubled) Float32() float32 { return float32(2 * d) }

func Values(t kernel.Thread, out, in []int64) {
	row, a, b := own(t, out, in)
	i, j := int(a&1), int(uint64(b)%3)
	paths := [2]path{1: {point: point{1, 2}, data: in[3:]}}
	paths[i].steps[j] = paths[1-i].moved(float32(j))
	paths[i].steps[j].id *= 3
	before := paths
	paths[1].steps[0].x = 9
	for n, p := range before[i].steps {
		before[i].steps[2].id++
		row[n] = int64(p.x)*100 + int64(p.id)
	}
	row[3] = flag(paths[0].steps == before[0].steps) + 2*flag(paths[1].point != point{1, 2}) + int64(4*len(paths[i].data))

	swapped := pair[point]{paths[0].point, paths[1].point}.swapped()
	row[4] = int64(swapped.first.id) + int64(widen(doubled(j))+widen(kernel.ToBFloat16(3)))

	order := [4]int{3, 0, 1, 2}
	order[order[j]], j, order[0] = j, order[j], 7
	order[i], order[j] = order[j], order[i]
	row[5] = int64(order[0] + 10*order[1] + 100*order[2] + 1000*order[3])

	// Neighbouring threads have slices of different buffers.
	s := in
	if i == 1 {
		s = row[:6]
	}
	s = s[j : j+2 : j+3]
	for _, v := range s[:cap(s)] {
		s = nil
		row[6] = mix(row[6], v+int64(len(s)))
	}
}

func bump(x []int64) int64 {
	x[0]++
	return x[0]
}

func Order(t kernel.Thread, out, in []int64) {
	row, a, _ := own(t, out, in)
	row[1] = bump(row)*10 + bump(row)
	row[2] = max(row[0], 0) + bump(row)
	row[3] = flag(a&1 == 0 || bump(row) > 0 && a&2 == 0 && bump(row) > 0)
	row[bump(row)&1+4], row[6] = bump(row), bump(row)
	row[7+bump(row)&1] += 5
}

func Together(t kernel.Thread, out, in []int64) {
	row, a, b := own(t, out, in)
	x := float32(b%1000) / 7
	row[0], row[1], row[2] = kernel.ReduceSum(t, a), int64(kernel.ReduceMin(t, uint64(a))), int64(kernel.ReduceSum(t, int8(a)))
	row[3], row[4], row[5] = int64(kernel.ScanSum(t, uint16(a))), kernel.ScanMax(t, b), int64(kernel.ExclusiveScanSum(t, 1))
	row[6], row[7], row[8] = canonical(kernel.ReduceSum(t, x)), canonical(kernel.ScanSum(t, x)), canonical(kernel.ScanMin(t, float64(x)))

	ring, totals, sums := kernel.Shared[int16](t, 256), kernel.Shared[uint64](t, 4), kernel.Shared[float32](t, 1)
	if ring[rank(t)] = int16(a); rank(t) == 0 {
		totals[0], totals[1], totals[2], totals[3], sums[0] = 0, math.MaxUint64, 0, 0, 0
	}
	t.Barrier()
	kernel.AtomicAdd(&totals[0], uint64(a))
	kernel.AtomicMin(&totals[1], uint64(a))
	kernel.AtomicMax(&totals[2], uint64(a))
	kernel.AtomicAdd(&sums[0], float32(a&7))
	won := kernel.AtomicCompareAndSwap(&totals[3], 0, 1) == 0
	t.Barrier()
	row[9], row[10], row[11], row[12] = int64(totals[0]), int64(totals[1]), int64(totals[2]), int64(sums[0])
	row[13], row[14] = kernel.ReduceSum(t, flag(won)), int64(ring[(rank(t)+1)%threads(t)])
	row[15] = kernel.AtomicSwap(&row[14], 5)
}

type level uint8

const (
	low level = iota + 1
	high
)

func (l level) next() level { return l%high + 1 }

type window[T kernel.Number] []T

func (w window[T]) total() (sum T) {
	type step struct{ by T }
	for _, v := range w {
		sum += same(step{v}).by
	}
	return sum
}

func same[T any](v T) T { return v }

func last[S ~[]E, E any](s S) E { return s[len(s)-1] }

func divide(a, b int64) (quotient, rest int64) {
	if b == 0 {
		return
	}
	quotient, rest = a%b, a/b
	return rest, quotient
}

func wideSwitch(n int64) int64 {
	switch n {
	case 0, 1, 2, 3, 4:
		return 1
	case 5:
	case 6:
	case 7:
	case 8:
	case 9:
	case 10:
	case 11:
	case 12:
	case 13:
	case 14:
	case 15:
	case 16:
	case 17:
	case 18:
	case 19:
		n *= 2
	case 20:
		return -n
	default:
		return 0
	}
	return n
}

func table(n int64) [3][2]int64 { return [3][2]int64{{n}, 2: {1: -n}} }

func Corners(t kernel.Thread, out, in []int64) {
	row, a, b := own(t, out, in)
	i := int(uint64(a) % 3)
	row[0], row[1] = int64(low.next().next())+int64(level(a).next()), window[int64](in[i:5]).total()+last(window[int64](in[:i+1]))
	row[2], row[3] = mix(divide(a, b)), wideSwitch(a&31)
	row[4] = table(b)[i][a&1] + [...]int64{4, 5, 6}[i] + int64(len(table(a)))

	var grid [3][2]int64
	var none [2]struct{}
	for y := range grid {
		for x := range grid[y] {
			grid[y][x] = int64(y*2 + x)
		}
	}
	grid[i], grid[2-i] = grid[0], table(a)[i]
	grid[grid[1][0]&1][b&1]--
	none[a&1] = struct{}{}
	var at int
	for at, row[8+at] = range grid[1] {
		row[5] += int64(at)
	}
	switch pair := grid[i]; pair {
	case grid[0]:
		row[6] = 1
	case [2]int64{}:
		row[6] = 2
	}

	seen := [2]bool{a > b, (a&1 == 1) != (b&1 == 0)}
	for n := i; n > 0; n-- {
		n := n * 2
		seen[n>>2] = !seen[n>>2] || n == 4 && a > 0
		row[7] += int64(n)
	}
	row[10], row[11] = flag(seen[0])+2*flag(seen[1]), int64(len(none))+a<<(uint(i)*31)>>uint8(b)
}
