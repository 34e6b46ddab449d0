package compose

import (
	_ "embed"
	"strings"
	"text/template"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/kernel"
)

// Each element is combined on one rank, from every rank's copy in rank order,
// so all ranks get the same bits.
func (e *expansion) reduction() {
	dst, src := e.whole.Dst, e.whole.Src
	switch {
	case sumThenDivide(e.Info, e.Kind, e.Type, e.Op):
		sum := *e.whole
		sum.Collective.Op = driver.Sum
		e.add(sum)
		e.combine(dst, dst)
	case e.Kind == driver.ReduceScatter:
		e.reduceShares(e.even(src))
	case e.Kind == driver.ReduceScatterV:
		e.reduceShares(e.uneven(src, e.Counts))
	default:
		e.reduceWhole()
	}
}

// slotBytes is how much of each rank's data one round takes to one rank. Scratch
// has a slot for each rank, and one for a result.
func (e *expansion) slotBytes() int64 { return e.Scratch.Size / int64(e.Size+1) &^ 7 }

// collect sends each rank its piece, and combines into dst the copies of this rank's.
func (e *expansion) collect(pieces layout, dst driver.Span) {
	e.exchange(pieces, slots(e.Scratch, dst.Size))
	e.combine(dst, part(e.Scratch, 0, int64(e.Size)*dst.Size))
}

func (e *expansion) reduceShares(shares layout) {
	slot, longest := e.slotBytes(), int64(1)
	for r := range e.Size {
		share, _ := shares(r)
		longest = max(longest, share.Size)
	}
	for at := int64(0); at < longest; at += slot {
		pieces := func(peer int) (driver.Span, bool) {
			share, _ := shares(peer)
			return part(share, at, slot), true
		}
		e.collect(pieces, part(e.whole.Dst, at, slot))
	}
}

// reduceWhole is Reduce or AllReduce. Each round spreads a window of the data over the ranks, and gathers the results.
func (e *expansion) reduceWhole() {
	ranks, slot := int64(e.Size), e.slotBytes()
	for at := int64(0); at < max(e.whole.Src.Size, 1); at += ranks * slot {
		src, dst := part(e.whole.Src, at, ranks*slot), part(e.whole.Dst, at, ranks*slot)
		each := (src.Size/e.element + ranks - 1) / ranks * e.element
		pieces, results := slots(src, each), slots(dst, each)
		if e.Kind == driver.AllReduce {
			mine, _ := results(e.Rank)
			e.collect(pieces, mine)
			e.exchange(all(mine), results)
			continue
		}
		piece, _ := pieces(e.Rank)
		mine := part(e.Scratch, ranks*slot, piece.Size)
		e.collect(pieces, mine)
		e.exchange(only(e.Root, mine), e.ifRoot(results))
	}
}

// combine reduces the rows of src, each as long as dst, and finishes an average.
func (e *expansion) combine(dst, src driver.Span) {
	if dst.Size == 0 {
		return
	}
	divisor := 1
	if e.Op == driver.Avg {
		divisor = e.Size
	}
	limits := &e.Info.Limits
	threads := min(256, limits.GroupThreads, limits.GroupSize.X)
	groups := min(int((dst.Size/e.element-1)/int64(threads)+1), 4096, limits.Groups.X)
	scalar := func(v int) driver.Arg { return driver.Arg{Value: driver.Scalar{Type: driver.Int32, Bits: uint64(v)}} }
	e.add(driver.Command{Kind: driver.RunKernel, Launch: driver.Launch{
		Kernel: e.Kernels[e.Type], Groups: kernel.Dim{X: groups, Y: 1, Z: 1}, GroupSize: kernel.Dim{X: threads, Y: 1, Z: 1},
		Args: []driver.Arg{scalar(int(e.Op)), scalar(divisor), {Buffer: dst}, {Buffer: src}},
	}})
}

//go:embed combine.go.tmpl
var combineTemplate string

// KernelName returns the name in [Source] of the kernel for an element type.
func KernelName(t driver.Type) string { return "Combine_" + t.String() }

// Source returns a module with a kernel for each of the types.
func Source(types []driver.Type) driver.Source {
	type variant struct {
		Name, Element string
		// Elements are combined as Sum, and divided as Quotient. Narrow, if set, turns a Sum into an Element.
		Sum, Quotient, Narrow string
	}
	var variants []variant
	for _, t := range types {
		v := variant{Name: KernelName(t), Element: t.String(), Sum: t.String(), Quotient: t.String()}
		switch t {
		case driver.Int8, driver.Int16, driver.Uint8, driver.Uint16:
			v.Quotient = "int32"
		case driver.Float16:
			v.Element, v.Sum, v.Quotient, v.Narrow = "kernel.Float16", "float32", "float32", "kernel.ToFloat16"
		case driver.BFloat16:
			v.Element, v.Sum, v.Quotient, v.Narrow = "kernel.BFloat16", "float32", "float32", "kernel.ToBFloat16"
		}
		variants = append(variants, v)
	}
	var text strings.Builder
	// Neither step can fail on a fixed template and a strings.Builder.
	_ = template.Must(template.New("").Parse(combineTemplate)).Execute(&text,
		map[string]any{"Variants": variants, "Prod": int(driver.Prod), "Min": int(driver.Min), "Max": int(driver.Max)})
	return driver.Source{Format: driver.FormatGo, Name: "accelkit/combine.go", Data: []byte(text.String())}
}
