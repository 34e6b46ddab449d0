package nvshmem

import (
	"cmp"
	"math"
	"os"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// The heap is a range of addresses that NVSHMEM backs with device memory a granule at a time.
// If it cannot, it unmaps the whole heap and leaves the other ranks waiting. No call
// tells whether an allocation would make it grow, so heapModel follows what is in use.
type heapModel struct {
	// granule is the step of growth, and limit the most that the heap may have.
	granule, limit int64
	// fixed says that the heap takes all its memory at the start.
	fixed bool

	base uintptr
	// From first to backed, as offsets, there is device memory. The library's own data lie before it.
	first, backed int64
	blocks        []extent // in use, by offset
}

type extent struct{ start, end int64 }

// blockAlignment is what the library rounds a block's size up to.
const blockAlignment = 512

func newHeapModel() heapModel {
	const leastGranule, mostGranule = 2 << 20, 2 << 30
	disabled := strings.ToLower(os.Getenv("NVSHMEM_DISABLE_CUDA_VMM"))
	return heapModel{
		granule: min(max(sizeVariable("NVSHMEM_CUMEM_GRANULARITY", 512<<20), leastGranule), mostGranule),
		limit:   sizeVariable("NVSHMEM_MAX_MEMORY_PER_GPU", 256<<30),
		fixed:   disabled != "" && !strings.ContainsAny(disabled[:1], "0nf"),
	}
}

// sizeVariable reads a size as NVSHMEM does: a number, and perhaps k, m, g or t.
func sizeVariable(name string, otherwise int64) int64 {
	text, scale := strings.ToLower(os.Getenv(name)), 1.0
	if i := strings.IndexAny(text, "kmgt"); i >= 0 {
		text, scale = text[:i], math.Pow(1024, float64(1+strings.IndexByte("kmgt", text[i])))
	}
	if number, err := strconv.ParseFloat(text, 64); err == nil && number > 0 && number*scale < 1<<62 {
		return int64(math.Ceil(number * scale))
	}
	return otherwise
}

func roundUp(n, step int64) int64 { return (n + step - 1) / step * step }

// locate finds the heap, given the address of its first block and a test for its addresses.
func (h *heapModel) locate(first uintptr, contains func(uintptr) bool) {
	h.first = int64(sort.Search(int(first), func(back int) bool { return !contains(first - uintptr(back) - 1) }))
	h.base = first - uintptr(h.first)
}

func (h *heapModel) add(address uintptr, size int64) {
	start := int64(address - h.base)
	block := extent{start, start + roundUp(size, blockAlignment)}
	at, _ := slices.BinarySearchFunc(h.blocks, start, func(e extent, start int64) int { return cmp.Compare(e.start, start) })
	h.blocks = slices.Insert(h.blocks, at, block)
	h.backed = max(h.backed, roundUp(block.end, h.granule))
}

func (h *heapModel) remove(address uintptr) {
	h.blocks = slices.DeleteFunc(h.blocks, func(e extent) bool { return e.start == int64(address-h.base) })
}

// growth returns the most device memory that a new block may take, and whether the heap may grow so far.
func (h *heapModel) growth(size int64) (bytes int64, allowed bool) {
	if h.fixed {
		return 0, true
	}
	free := h.first
	for _, block := range h.blocks {
		if block.start-free >= size {
			return 0, true
		}
		free = max(free, block.end)
	}
	if h.backed-free >= size {
		return 0, true
	}
	if size >= h.limit {
		return size, false
	}
	// The heap grows by the whole block, whatever was free at its end, and so may have a granule more than backed.
	bytes = roundUp(size, h.granule)
	return bytes, h.backed+min(h.backed, h.granule)+bytes < h.limit
}
