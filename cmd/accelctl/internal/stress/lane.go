package stress

import (
	"cmp"
	"fmt"
	"math/rand/v2"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/kernel"
	"github.com/accelkit/accelkit/cmd/accelctl/internal/stress/kernels"
)

// lane is one stream's sequence of steps, which depends on the seed alone.
type lane struct {
	device  *device
	name    string
	random  *rand.Rand
	scale   *scale
	kernels map[string]*accel.Kernel
	kinds   []kind
	steps   int

	stream, side *accel.Stream
	tiles        []tile
	// These are each the size of a tile.
	stage   *buffer
	pinned  *accel.HostBuffer[uint32]
	scratch []uint32
}

// tile is a piece of the memory under test.
type tile struct {
	*buffer
	offset int64
	holds  content // nil until it is first written
}

// kind is a way to write a tile. It returns what the tile should then hold.
type kind struct {
	name  string
	needs string // a kernel
	write func(l *lane, dst *buffer, key uint32) (content, error)
}

var kinds = []kind{
	{"write", "", (*lane).write},
	{"fill", "", (*lane).fill},
	{"pinned copy", "", (*lane).copyPinned},
	{"copy", "", (*lane).rotate},
	{"allocation", "", (*lane).throughFresh},
	{"event", "", (*lane).fromSide},
	{"kernel Pattern", "Pattern", (*lane).generate},
	{"kernel Churn", "Churn", (*lane).churn},
	{"kernel Mirror", "Mirror", (*lane).mirror},
	{"kernel Tally", "Tally", (*lane).tally},
}

// step checks that the next tile has kept its data, writes it anew and checks that. It reports whether all went well.
func (l *lane) step() bool {
	d, t := l.device, &l.tiles[l.steps%len(l.tiles)]
	k := l.kinds[l.random.IntN(len(l.kinds))]
	if l.steps < len(l.kinds) {
		k = l.kinds[l.steps]
	}
	l.steps++
	name, fresh := fmt.Sprintf("step %d of %s", l.steps, l.name), t.holds == nil
	verify := func() error { return d.verify(d.ctx, l.stream, t.buffer, t.offset, t.holds, l.scratch) }
	if !fresh && !d.do(name+" (data at rest)", l.stream, verify) {
		return false
	}
	return d.do(name+" ("+k.name+")", l.stream, func() (err error) {
		if t.holds, err = k.write(l, t.buffer, l.random.Uint32()); err == nil {
			err = verify()
		}
		if err == nil {
			d.update(func(r *Result) {
				if r.Steps++; fresh {
					r.CoveredBytes += int64(t.Len()) * wordBytes
				}
			})
		}
		return err
	})
}

func (l *lane) write(dst *buffer, key uint32) (content, error) {
	return pattern(key), dst.Write(l.device.ctx, l.stream, pattern(key).into(l.scratch))
}

// fill favours the words that find stuck and coupled bits.
func (l *lane) fill(dst *buffer, key uint32) (content, error) {
	words := [...]uint32{0, 0xffffffff, 0x55555555, 0xaaaaaaaa, 1 << (key % 32), key}
	word, cut := words[l.random.IntN(len(words))], l.random.IntN(dst.Len())
	return func(i int) uint32 {
		if i < cut {
			return word
		}
		return ^word
	}, cmp.Or(dst.Slice(0, cut).Fill(l.stream, word), dst.Slice(cut, dst.Len()).Fill(l.stream, ^word))
}

func (l *lane) copyPinned(dst *buffer, key uint32) (content, error) {
	_, err := l.write(l.stage, key)
	return pattern(key), cmp.Or(err, accel.Copy(l.stream, l.pinned, l.stage), accel.Copy(l.stream, dst, l.pinned))
}

// rotate copies at offsets that are not aligned.
func (l *lane) rotate(dst *buffer, key uint32) (content, error) {
	n, cut := dst.Len(), l.random.IntN(dst.Len())
	_, err := l.write(l.stage, key)
	return func(i int) uint32 { return kernels.Word(key, (i+cut)%n) }, cmp.Or(err,
		accel.Copy(l.stream, dst.Slice(0, n-cut), l.stage.Slice(cut, n)),
		accel.Copy(l.stream, dst.Slice(n-cut, n), l.stage.Slice(0, cut)))
}

// throughFresh passes some of the data through a new buffer, which it frees while that is queued.
func (l *lane) throughFresh(dst *buffer, key uint32) (content, error) {
	dev, n, cut := dst.Device(), dst.Len(), 1+l.random.IntN(dst.Len())
	if err := dev.Trim(l.device.ctx); err != nil { // or the pool would keep the driver out of it
		return nil, err
	}
	fresh, err := accel.Alloc[uint32](dev, cut)
	if err != nil {
		return nil, err
	}
	words := pattern(key).into(l.scratch)
	return pattern(key), cmp.Or(
		fresh.Write(l.device.ctx, l.stream, words[:cut]),
		accel.Copy(l.stream, dst.Slice(0, cut), fresh),
		fresh.Free(),
		dst.Slice(cut, n).Write(l.device.ctx, l.stream, words[cut:]))
}

// fromSide takes the data from another stream, which is held until this one would have run ahead of it.
func (l *lane) fromSide(dst *buffer, key uint32) (content, error) {
	pattern(key).into(l.pinned.Data())
	release, err := l.side.Hold()
	if err != nil {
		return nil, err
	}
	defer release()
	if err := accel.Copy(l.side, l.stage, l.pinned); err != nil {
		return nil, err
	}
	staged, err := l.side.Record()
	if err != nil {
		return nil, err
	}
	return pattern(key), cmp.Or(l.stream.Wait(staged), accel.Copy(l.stream, dst, l.stage))
}

func (l *lane) generate(dst *buffer, key uint32) (content, error) {
	return pattern(key), l.stream.Launch(l.kernels["Pattern"], accel.Threads(dst.Len()), dst, key)
}

func (l *lane) churn(dst *buffer, key uint32) (content, error) {
	rounds := 1 + l.random.Int32N(l.scale.rounds)
	return churned(key, rounds), l.stream.Launch(l.kernels["Churn"], accel.Threads(dst.Len()), dst, key, rounds)
}

// churned works out Churn's result in one step a word, since any number of the generator's steps make one.
func churned(key uint32, rounds int32) content {
	var multiplier, increment uint32 = 1, 0
	for range rounds {
		multiplier, increment = multiplier*kernels.Multiplier, increment*kernels.Multiplier+kernels.Increment
	}
	return func(i int) uint32 {
		x := kernels.Word(key, i)
		return (x*multiplier + increment) ^ (x&kernels.FloatMask + uint32(rounds))
	}
}

func (l *lane) mirror(dst *buffer, key uint32) (content, error) {
	_, err := l.write(l.stage, key)
	grid := accel.Groups(kernel.Dim{X: dst.Len() / kernels.Group}, kernel.Dim{X: kernels.Group})
	return func(i int) uint32 { return kernels.Word(key, i^(kernels.Group-1)) },
		cmp.Or(err, l.stream.Launch(l.kernels["Mirror"], grid, dst, l.stage))
}

func (l *lane) tally(dst *buffer, key uint32) (content, error) {
	_, err := l.write(l.stage, key)
	return func(i int) uint32 {
		sum := key
		for j := 0; j < kernels.Bunch && i%kernels.Bunch == 0; j++ {
			sum += kernels.Word(key, i+j)
		}
		return sum
	}, cmp.Or(err, dst.Fill(l.stream, key), l.stream.Launch(l.kernels["Tally"], accel.Threads(dst.Len()), dst, l.stage))
}
