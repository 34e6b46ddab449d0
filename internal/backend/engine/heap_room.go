package engine

import (
	"encoding/binary"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/collective/ranks"
)

// gatherValues returns every rank's value, which has a fixed size.
func gatherValues[V any](c *comm, mine V) ([]V, error) {
	encoded, _ := binary.Append(nil, binary.LittleEndian, mine) // fails only on a size that is not fixed
	gathered, err := c.gather(encoded)
	if err != nil {
		return nil, err
	}
	values := make([]V, c.size)
	_, err = binary.Decode(gathered, binary.LittleEndian, values)
	return values, err
}

// heapRoom is what a rank tells the others before the heap may grow.
type heapRoom struct {
	Needed, Free int64 // bytes of device memory
	Allowed      bool  // by the heap's own limit
}

// checkRoom fails on every rank if any has no room for a block. The library does not survive finding that out itself.
func (h *heap) checkRoom(c *comm, size int64) error {
	var mine heapRoom
	h.withLibrary(func() { mine.Needed, mine.Allowed = c.dev.symmetric.lib.Growth(size) })
	var err error
	if mine.Free, _, err = c.dev.context.MemoryInfo(); err != nil {
		c.abort(err)
		return err
	}
	rooms, err := gatherValues(c, mine)
	if err != nil {
		return err
	}
	short := ranks.Where(c.size, func(r int) bool { return rooms[r].Needed > rooms[r].Free || !rooms[r].Allowed })
	if len(short) == 0 {
		return nil
	}
	room := rooms[short[0]]
	e := status.Errorf(status.OutOfMemory, "the symmetric heap cannot grow by %d bytes on %s: rank %d has %d free",
		room.Needed, ranks.List(short), short[0], room.Free)
	e.Advice = "Free device memory on those ranks, or ask for less."
	if room.Needed <= room.Free {
		e.Text += ", but the heap would pass its limit"
		e.Advice = "Raise NVSHMEM_MAX_MEMORY_PER_GPU, or ask for less."
	}
	e.Transient = false // trying again would take every rank
	return e
}
