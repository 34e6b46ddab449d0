package collective

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
)

// fitMemory lowers the sizes to what every rank has room for, and says so.
func (r *runner) fitMemory(ctx context.Context) error {
	ctx, cancel := r.withTimeout(ctx)
	defer cancel()
	device := r.comm.Device()
	health, err := device.Health(ctx)
	if err != nil {
		return err
	}
	info, free := device.Info(), health.FreeBytes
	if info.Simulated || info.CPU {
		free = min(free, hostFreeBytes()/int64(r.comm.Size()))
	}
	// There are two buffers, and an operation may need a third for scratch. The reserve is for the vendor's library.
	const buffers, maxReserve = 3, 4 << 30
	room := min((free-min(free/8, maxReserve))/buffers, cmp.Or(info.MaxBufferBytes, math.MaxInt64))
	everyone, err := allGather(ctx, r, []int64{room})
	if err != nil {
		return err
	}
	if room = slices.Min(everyone); r.MaxBytes > room {
		r.MinBytes, r.MaxBytes, r.report.ReducedMaxBytes = min(r.MinBytes, room), room, &room
		r.table.printf("#\n# Reducing maxBytes to %d due to memory limitation\n", room)
	}
	return nil
}

// hostFreeBytes returns how much of the host's memory is available, or the largest int64 if that cannot be told.
func hostFreeBytes() int64 {
	text, _ := os.ReadFile("/proc/meminfo")
	_, rest, _ := bytes.Cut(text, []byte("MemAvailable:"))
	var kibibytes int64
	if _, err := fmt.Sscan(string(rest), &kibibytes); err != nil {
		return math.MaxInt64
	}
	return kibibytes << 10
}
