package engine

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/collective/ranks"
)

// heap is the process's symmetric heap. The first communicator to allocate from
// it fixes its ranks, and a later one can use it only if it has the same.
//
// The library's own calls wait for all ranks and cannot be aborted. So the ranks
// first meet through the communicator, which can, and go on only if all are there.
type heap struct {
	// calling is held for every call of the library.
	calling sync.Mutex

	mu         sync.Mutex
	process    [16]byte
	job        [sha256.Size]byte // alike on the heap's ranks; zero until it has started
	context    uintptr
	rank, size int
	allocated  uint64
	// orphans are no longer the program's. Freeing takes every rank, so it is put
	// off until they next meet, which is also the first time that the room is needed.
	orphans []block
}

// block is an allocation. Its serial number is alike on all ranks.
type block struct {
	address uintptr
	serial  uint64
}

var processHeap heap

// standing is what a rank tells the others when they meet.
type standing struct {
	Process [16]byte
	Job     [sha256.Size]byte
	Orphans [sha256.Size]byte
	// Misplaced says that the rank has another place in the heap's job than in the communicator.
	Misplaced bool
}

// call runs work while no other thread is in the library.
func (h *heap) call(work func()) {
	h.calling.Lock()
	defer h.calling.Unlock()
	work()
}

// livesIn reports whether the heap is in a context.
func (h *heap) livesIn(context uintptr) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.size > 0 && h.context == context
}

func (h *heap) standing(c *comm) (standing, []block) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.process == [16]byte{} {
		_, _ = rand.Read(h.process[:]) // it never fails
	}
	var serials []byte
	for _, b := range h.orphans {
		serials = binary.LittleEndian.AppendUint64(serials, b.serial)
	}
	return standing{
		Process: h.process, Job: h.job, Orphans: sha256.Sum256(serials),
		Misplaced: h.size > 0 && (h.context != c.dev.context.Handle() || h.rank != c.rank || h.size != c.size),
	}, slices.Clone(h.orphans)
}

// meet returns once every rank of c has the heap and is about to call the library.
func (h *heap) meet(c *comm) error {
	mine, orphans := h.standing(c)
	encoded, _ := binary.Append(nil, binary.LittleEndian, mine) // its size is fixed
	gathered, err := c.gather(encoded)
	if err != nil {
		return err
	}
	standings := make([]standing, c.size)
	_, _ = binary.Decode(gathered, binary.LittleEndian, standings)
	if err := checkStandings(standings); err != nil {
		return err
	}
	if mine.Job == [sha256.Size]byte{} {
		return h.start(c)
	}
	if !slices.ContainsFunc(standings, func(s standing) bool { return s.Orphans != mine.Orphans }) {
		for _, b := range orphans {
			h.free(c.dev.symmetric.lib, b)
		}
	}
	return nil
}

func checkStandings(standings []standing) error {
	inProcess := map[[16]byte]int{}
	for _, s := range standings {
		inProcess[s.Process]++
	}
	if crowded := ranks.Where(len(standings), func(r int) bool { return inProcess[standings[r].Process] > 1 }); len(crowded) > 0 {
		return status.Errorf(status.Unsupported,
			"symmetric memory needs a process for each rank, which inprocess=1 does not give %s", ranks.List(crowded))
	}
	odd := ranks.Where(len(standings), func(r int) bool { return standings[r].Misplaced || standings[r].Job != standings[0].Job })
	if len(odd) > 0 {
		return status.Errorf(status.Unsupported, "a device has symmetric memory with one set of ranks for as long as it is open, "+
			"and this communicator gives another to %s: close the devices and open them again", ranks.List(odd))
	}
	return nil
}

func (h *heap) start(c *comm) error {
	lib := c.dev.symmetric.lib
	h.calling.Lock()
	defer h.calling.Unlock()
	id, err := make([]byte, lib.IDSize()), error(nil)
	if c.rank == 0 {
		id, err = lib.NewID()
	}
	if err == nil {
		id, err = c.gather(id)
	}
	if err == nil {
		id = id[:lib.IDSize()]
		err = lib.Init(id, c.rank, c.size)
	}
	if err != nil {
		c.abort(err)
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.job, h.context, h.rank, h.size = sha256.Sum256(id), c.dev.context.Handle(), c.rank, c.size
	return nil
}

func (h *heap) alloc(lib Symmetric, size int64) (block, error) {
	h.calling.Lock()
	defer h.calling.Unlock()
	address, err := lib.Alloc(size)
	h.allocated++
	return block{address, h.allocated}, err
}

func (h *heap) free(lib Symmetric, b block) {
	h.call(func() { lib.Free(b.address) })

	h.mu.Lock()
	defer h.mu.Unlock()
	h.orphans = slices.DeleteFunc(h.orphans, func(o block) bool { return o == b })
}

func (h *heap) abandon(b block) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if slices.Contains(h.orphans, b) {
		return
	}
	h.orphans = append(h.orphans, b)
	slices.SortFunc(h.orphans, func(a, b block) int { return cmp.Compare(a.serial, b.serial) })
}
