// Package msccl reads the XML schedules that MSCCL and RCCL load, lowers them to
// the four tasks of package schedule, and has package verify prove them.
package msccl

import (
	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/schedule"
	"github.com/accelkit/accelkit/internal/collective/verify"
)

// algo is the parsed contents of a well-formed file.
type algo struct {
	kind       driver.CollectiveKind // 0 for a custom collective
	buffering  int                   // how many sends a connection buffers under the protocol
	chunks     int64
	placements []verify.Placement
	gpus       []gpu // by id
}

type gpu struct {
	id       int
	declared [3]int64 // chunks, by schedule.Buffer
	blocks   []block  // by id
}

// block is a thread block: steps in order, with at most one connection each way.
type block struct {
	id                  int
	send, recv, channel int // peers, or none; and the channel
	// steps omits the nops that have nothing to wait for, so that a step's
	// index is the number by which dependencies name it.
	steps []step
}

const none = -1

// step is one instruction of a thread block.
type step struct {
	s        int // as the file numbers it
	op       *operation
	src, dst schedule.Place // in chunks
	count    int64
	// It waits until block depBlock finishes a step that signals, numbered depStep or later.
	depBlock, depStep int
	signals           bool
}

// operation is a type of step: it combines all that it reads, and passes that to all that it writes.
type operation struct {
	name               string
	readsDst, readsSrc bool
	receives           bool
	writesDst, sends   bool
}

var nop = &operation{name: "nop"}

var operations = map[string]*operation{
	"s":    {name: "s", readsSrc: true, sends: true},
	"r":    {name: "r", receives: true, writesDst: true},
	"rcs":  {name: "rcs", receives: true, writesDst: true, sends: true},
	"rrc":  {name: "rrc", readsSrc: true, receives: true, writesDst: true},
	"rrs":  {name: "rrs", readsSrc: true, receives: true, sends: true},
	"rrcs": {name: "rrcs", readsSrc: true, receives: true, writesDst: true, sends: true},
	"cpy":  {name: "cpy", readsSrc: true, writesDst: true},
	"re":   {name: "re", readsDst: true, readsSrc: true, writesDst: true},
	"nop":  nop,
}

// collectives is by name, without underscores.
var collectives = map[string]driver.CollectiveKind{
	"allreduce": driver.AllReduce, "allgather": driver.AllGather, "alltoall": driver.AllToAll,
	"reducescatter": driver.ReduceScatter, "reduce": driver.Reduce, "broadcast": driver.Broadcast,
	"gather": driver.Gather, "scatter": driver.Scatter, "custom": 0,
}

// protocols gives how many sends a connection buffers: it has 8 slots, and a Simple send takes 4.
var protocols = map[string]int{"Simple": 2, "LL": 8, "LL128": 8}

var buffers = map[string]schedule.Buffer{"i": schedule.Input, "o": schedule.Output, "s": schedule.Scratch}

var bufferNames = [...]string{"i", "o", "s"}

// hasShares reports whether each rank has an equal share of the chunks.
func (a *algo) hasShares() bool {
	switch a.kind {
	case driver.AllGather, driver.AllToAll, driver.ReduceScatter, driver.Gather, driver.Scatter:
		return true
	default:
		return false
	}
}
