package stress

import (
	"cmp"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/kernel"
	"github.com/accelkit/accelkit/cmd/accelctl/internal/stress/kernels"
)

// stepKind is a way to write a tile. Its write function returns what the tile should then contain.
type stepKind struct {
	name  string
	needs string // the kernel that it launches, if any
	write func(w *worker, dst *buffer, key uint32) (content, error)
}

var stepKinds = []stepKind{
	{"write", "", (*worker).write},
	{"fill", "", (*worker).fill},
	{"pinned copy", "", (*worker).copyPinned},
	{"copy", "", (*worker).rotate},
	{"allocation", "", (*worker).viaNewBuffer},
	{"event", "", (*worker).viaSideStream},
	{"kernel Pattern", "Pattern", (*worker).generate},
	{"kernel Churn", "Churn", (*worker).churn},
	{"kernel Mirror", "Mirror", (*worker).mirror},
	{"kernel Tally", "Tally", (*worker).tally},
}

func (w *worker) write(dst *buffer, key uint32) (content, error) {
	return pattern(key), dst.Write(w.device.ctx, w.stream, pattern(key).into(w.scratch))
}

// fill fills the tile with a word and its complement. It favours the words that reveal stuck and coupled bits.
func (w *worker) fill(dst *buffer, key uint32) (content, error) {
	words := [...]uint32{0, 0xffffffff, 0x55555555, 0xaaaaaaaa, 1 << (key % 32), key}
	word, cut := words[w.random.IntN(len(words))], w.random.IntN(dst.Len())
	return func(i int) uint32 {
		if i < cut {
			return word
		}
		return ^word
	}, cmp.Or(dst.Slice(0, cut).Fill(w.stream, word), dst.Slice(cut, dst.Len()).Fill(w.stream, ^word))
}

func (w *worker) copyPinned(dst *buffer, key uint32) (content, error) {
	_, err := w.write(w.stage, key)
	return pattern(key), cmp.Or(err, accel.Copy(w.stream, w.pinned, w.stage), accel.Copy(w.stream, dst, w.pinned))
}

// rotate writes a rotation of the staged data, with two copies at unaligned offsets.
func (w *worker) rotate(dst *buffer, key uint32) (content, error) {
	n, cut := dst.Len(), w.random.IntN(dst.Len())
	_, err := w.write(w.stage, key)
	return func(i int) uint32 { return kernels.Word(key, (i+cut)%n) }, cmp.Or(err,
		accel.Copy(w.stream, dst.Slice(0, n-cut), w.stage.Slice(cut, n)),
		accel.Copy(w.stream, dst.Slice(n-cut, n), w.stage.Slice(0, cut)))
}

// viaNewBuffer passes some of the data through a new buffer, which it frees while the copy is still queued.
func (w *worker) viaNewBuffer(dst *buffer, key uint32) (content, error) {
	dev, n, cut := dst.Device(), dst.Len(), 1+w.random.IntN(dst.Len())
	if err := dev.Trim(w.device.ctx); err != nil { // so that the allocation reaches the driver, and not the pool
		return nil, err
	}
	fresh, err := accel.Alloc[uint32](dev, cut)
	if err != nil {
		return nil, err
	}
	words := pattern(key).into(w.scratch)
	return pattern(key), cmp.Or(
		fresh.Write(w.device.ctx, w.stream, words[:cut]),
		accel.Copy(w.stream, dst.Slice(0, cut), fresh),
		fresh.Free(),
		dst.Slice(cut, n).Write(w.device.ctx, w.stream, words[cut:]))
}

// viaSideStream stages the data on a second stream, and waits for it with an event. That stream is
// held until everything is queued, so a wait that does not work copies stale data.
func (w *worker) viaSideStream(dst *buffer, key uint32) (content, error) {
	pattern(key).into(w.pinned.Data())
	release, err := w.side.Hold()
	if err != nil {
		return nil, err
	}
	defer release()
	if err := accel.Copy(w.side, w.stage, w.pinned); err != nil {
		return nil, err
	}
	staged, err := w.side.Record()
	if err != nil {
		return nil, err
	}
	return pattern(key), cmp.Or(w.stream.Wait(staged), accel.Copy(w.stream, dst, w.stage))
}

func (w *worker) generate(dst *buffer, key uint32) (content, error) {
	return pattern(key), w.stream.Launch(w.kernels["Pattern"], accel.Threads(dst.Len()), dst, key)
}

func (w *worker) churn(dst *buffer, key uint32) (content, error) {
	rounds := 1 + w.random.Int32N(w.scale.rounds)
	return churned(key, rounds), w.stream.Launch(w.kernels["Churn"], accel.Threads(dst.Len()), dst, key, rounds)
}

// churned returns Churn's expected result. It costs one multiply-add for each word, since any number
// of steps of a linear congruential generator compose into one.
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

func (w *worker) mirror(dst *buffer, key uint32) (content, error) {
	_, err := w.write(w.stage, key)
	grid := accel.Groups(kernel.Dim{X: dst.Len() / kernels.Group}, kernel.Dim{X: kernels.Group})
	return func(i int) uint32 { return kernels.Word(key, i^(kernels.Group-1)) },
		cmp.Or(err, w.stream.Launch(w.kernels["Mirror"], grid, dst, w.stage))
}

func (w *worker) tally(dst *buffer, key uint32) (content, error) {
	_, err := w.write(w.stage, key)
	return func(i int) uint32 {
		sum := key
		for j := 0; j < kernels.Bunch && i%kernels.Bunch == 0; j++ {
			sum += kernels.Word(key, i+j)
		}
		return sum
	}, cmp.Or(err, dst.Fill(w.stream, key), w.stream.Launch(w.kernels["Tally"], accel.Threads(dst.Len()), dst, w.stage))
}
