package stress

import (
	"cmp"
	_ "embed" // for the kernels' text
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/cmd/accelctl/internal/stress/kernels"
)

var (
	//go:embed kernels/kernels.go
	kernelsSource string
	//go:embed kernels/tally.go
	tallySource string
)

// scale sizes the work for a kind of device. A simulated one gets less, since it shares the host's cores and memory.
type scale struct {
	// tileBytes is the most that one step works on, and blockBytes the most in one allocation.
	tileBytes, blockBytes int64
	// rounds is the most that a step gives Churn.
	rounds int32
	// probeWords and probeRounds bound the timed kernel. On the simulator it is one
	// group, and so one thread of the host, for much less than a time slice.
	probeWords  int
	probeRounds int32
	slowFactor  float64
}

var (
	realScale      = scale{tileBytes: 8 << 20, blockBytes: 1 << 30, rounds: 256, probeWords: 1 << 14, probeRounds: 16384, slowFactor: 2}
	simulatedScale = scale{tileBytes: 64 << 10, blockBytes: 1 << 20, rounds: 16, probeWords: 256, probeRounds: 256, slowFactor: 4}
)

func scaleOf(simulated bool) *scale {
	if simulated {
		return &simulatedScale
	}
	return &realScale
}

// budget returns how much memory to use.
func (c *Config) budget(info *accel.Info, free int64) int64 {
	// A CPU's memory is the host's, of which it cannot tell how much is free.
	const usualShare, simulatedBytes, cpuBytes = 0.8, 16 << 20, 512 << 20
	switch {
	case c.Bytes != 0:
		return c.Bytes
	case c.Fraction == 0 && info.Simulated:
		return min(simulatedBytes, free/2)
	case c.Fraction == 0 && info.CPU:
		return min(cpuBytes, free/2)
	}
	return int64(cmp.Or(c.Fraction, usualShare) * float64(free))
}

// setUp loads the kernels and creates the workers. Even with an error it returns those that it has created, to be freed.
func (d *device) setUp() (workers []*worker, err error) {
	dev := d.opened.Load()
	d.update(func(r *Result) { r.Skipped = unsupported(dev.Info()) })
	loaded, err := d.load(dev)
	if err != nil {
		return nil, err
	}
	health, err := dev.Health(d.ctx)
	if err != nil {
		return nil, err
	}

	// The spare tiles are a worker's staging buffer, its temporary allocation, and two buffers for collectives.
	const leastTiles, spareTiles, unit = 8, 4, kernels.Group * wordBytes
	share := d.run.budget(&d.info, health.FreeBytes) / int64(d.run.Streams)
	sizes := scaleOf(d.info.Simulated)
	tileBytes := max(unit, min(sizes.tileBytes, share/leastTiles)/unit*unit)
	tiles := int(max(1, share/tileBytes-spareTiles))
	d.tileWords = int(tileBytes / wordBytes)

	for i := range d.run.Streams {
		w := &worker{
			device: d, name: fmt.Sprint("worker ", i), kernels: loaded, scale: sizes,
			random: rand.New(rand.NewPCG(d.run.Seed, uint64(d.index)<<32|uint64(i))),
		}
		workers = append(workers, w)
		if err := w.allocate(dev, tiles, int64(i*tiles)*tileBytes); err != nil {
			return workers, err
		}
		for _, k := range stepKinds {
			if k.needs == "" || loaded[k.needs] != nil {
				w.kinds = append(w.kinds, k)
			}
		}
	}
	return workers, nil
}

// load returns the kernels that the device can run, by name.
func (d *device) load(dev *accel.Device) (map[string]*accel.Kernel, error) {
	info := dev.Info()
	if !info.Has(accel.FeatureKernels) {
		return nil, nil
	}
	sources, names := []accel.Source{accel.Go("kernels.go", kernelsSource)}, []string{"Pattern", "Churn"}
	if canMirror(info) {
		names = append(names, "Mirror")
	}
	if info.Has(accel.FeatureAtomics) {
		sources, names = append(sources, accel.Go("tally.go", tallySource)), append(names, "Tally")
	}
	module, err := dev.Load(d.ctx, sources...)
	loaded := map[string]*accel.Kernel{}
	for i := 0; i < len(names) && err == nil; i++ {
		loaded[names[i]], err = module.Kernel(names[i])
	}
	return loaded, err
}

// allocate gives the worker its streams and its tiles, which begin at offset in the memory under test.
func (w *worker) allocate(dev *accel.Device, tiles int, offset int64) (err error) {
	words := w.device.tileWords
	tileBytes := int64(words) * wordBytes
	if w.stream, err = dev.NewStream(accel.WithName(w.name)); err != nil {
		return err
	}
	if w.side, err = dev.NewStream(accel.WithName(w.name + "'s side")); err != nil {
		return err
	}
	if w.stage, err = accel.Alloc[uint32](dev, words); err != nil {
		return err
	}
	if w.pinned, err = accel.AllocHost[uint32](dev, words); err != nil {
		return err
	}
	w.scratch = make([]uint32, words)
	blockBytes := min(w.scale.blockBytes, cmp.Or(dev.Info().MaxBufferBytes, math.MaxInt64))
	for len(w.tiles) < tiles {
		n := min(tiles-len(w.tiles), int(blockBytes/tileBytes))
		block, err := accel.Alloc[uint32](dev, n*words)
		if err != nil {
			return err
		}
		for i := range n {
			w.tiles = append(w.tiles, tile{buffer: block.Slice(i*words, (i+1)*words), offset: offset + int64(len(w.tiles))*tileBytes})
		}
		w.device.update(func(r *Result) { r.MemoryBytes += int64(n) * tileBytes })
	}
	w.random.Shuffle(tiles, func(i, j int) { w.tiles[i], w.tiles[j] = w.tiles[j], w.tiles[i] })
	return nil
}
