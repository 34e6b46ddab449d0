package cgen

import (
	"encoding/binary"
	"fmt"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/compiler/ir"
)

// RecordSize is the bytes in a fault record, which must start as zeros and be
// aligned to 8. A device or a stream needs only one, for all its programs.
// A trap makes a CUDA context unreadable, so where the device can write host
// memory, the record belongs there.
const RecordSize = 4096

// A record is slots of eight words, as write_fault in runtime/go.tmpl fills
// them. The first slot has only the number of a slot that is complete. Threads
// elect one writer; tasks, which may have no atomics, have a slot each.
const (
	slotSize = 64
	maxTasks = RecordSize/slotSize - 1
)

type slot struct {
	Program, Kernel uint32
	Site            uint64
	Tag             uint64
	Values          [2]int64
	Local, Group    [3]uint32
}

// site is a place where a kernel can fault.
type site struct {
	pos ir.Pos
	// text is the cause. If values > 0, it is a format for that many of the slot's Values.
	text   string
	values int
}

// Faulted reports whether a kernel has written to the record, and the tag of its
// launch. It costs one load until then. Only CUDA also fails the launch, so a
// driver asks before it reports any work as done, and whenever work fails.
func Faulted(record []byte) (tag uint64, ok bool) {
	s, ok := readSlot(record)
	return s.Tag, ok
}

func readSlot(record []byte) (slot, bool) {
	if len(record) < RecordSize {
		return slot{}, false
	}
	n := binary.LittleEndian.Uint64(record)
	if n == 0 || n > maxTasks {
		return slot{}, false
	}
	var s slot
	_, err := binary.Decode(record[n*slotSize:], binary.LittleEndian, &s)
	return s, err == nil
}

// Fault returns the KernelFault in a record, which names the kernel, the Go line,
// the thread and what went wrong. It returns nil if there is none, or if it
// is another program's. It has no native status; [status.Table.Wrap] adds one.
func (p *Program) Fault(record []byte) *status.Error {
	s, ok := readSlot(record)
	if !ok || s.Program != p.id || int(s.Kernel) >= len(p.Kernels) || s.Site-1 >= uint64(len(p.sites)) {
		return nil
	}
	at := p.sites[s.Site-1]
	cause := at.text
	if at.values > 0 {
		cause = fmt.Sprintf(at.text, []any{s.Values[0], s.Values[1]}[:at.values]...)
	}
	return status.Errorf(status.KernelFault, "%s:%d: kernel %s, thread (%d,%d,%d) of group (%d,%d,%d): %s",
		at.pos.File, at.pos.Line, p.Kernels[s.Kernel].Name,
		s.Local[0], s.Local[1], s.Local[2], s.Group[0], s.Group[1], s.Group[2], cause)
}
