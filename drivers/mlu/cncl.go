package mlu

import (
	"unsafe"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/backend/engine"
	"github.com/accelkit/accelkit/internal/native"
)

// From cncl.h.
const (
	cnclInProgress = 6
	cliqueIDSize   = 136
)

var (
	// Older releases reportedly lack the 64-bit integers, so package accel composes their reductions.
	cnclTypes = map[driver.Type]uintptr{
		driver.Float16: 0x10, driver.BFloat16: 0x11, driver.Float32: 0x12,
		driver.Int8: 0x20, driver.Int16: 0x21, driver.Int32: 0x22,
		driver.Uint8: 0x30, driver.Uint16: 0x31, driver.Uint32: 0x32,
	}
	cnclOps = map[driver.Op]uintptr{driver.Sum: 0, driver.Prod: 1, driver.Max: 2, driver.Min: 3}
)

// cncl is CNCL, loaded. It implements engine.Collectives.
type cncl struct {
	engine.CollectiveCalls
	initComms, asyncError native.Func
}

func (c *cncl) symbols() []native.Symbol {
	return []native.Symbol{
		native.Required(&c.GetVersion, "cnclGetLibVersion"),
		native.Required(&c.NewID, "cnclGetCliqueId"),
		native.Required(&c.initComms, "cnclInitComms"),
		native.Required(&c.asyncError, "cnclGetCommAsyncError"),
		native.Required(&c.Destroy, "cnclFreeComm"),
		native.Required(&c.Abort, "cnclAbortComm"),
		native.Required(&c.AllReduce, "cnclAllReduce"),
		native.Required(&c.ReduceScatter, "cnclReduceScatter"),
		native.Required(&c.Reduce, "cnclReduce"),
		native.Required(&c.Broadcast, "cnclBroadcast"),
		native.Required(&c.AllGather, "cnclAllGather"),
		native.Required(&c.Send, "cnclSend"),
		native.Required(&c.Receive, "cnclRecv"),
		native.Required(&c.GroupStart, "cnclGroupStart"),
		native.Required(&c.GroupEnd, "cnclGroupEnd"),
	}
}

func loadCollectives(o driver.Options) (*cncl, error) {
	c := new(cncl)
	c.Statuses, c.Pending, c.IDSize, c.Types, c.Ops = cnclStatus, cnclInProgress, cliqueIDSize, cnclTypes, cnclOps
	c.EndsTogether = true
	return c, c.Load(collectivesSearch(o), c.symbols(), engine.MajorMinorPatch, nil)
}

// Join blocks until every rank has joined: CNCL has no other way.
func (c *cncl) Join(id []byte, rank, size, ordinal int) (comm uintptr, number int) {
	devices, ranks := int32(ordinal), int32(rank) // lists of one
	number = c.initComms.Call(uintptr(unsafe.Pointer(&comm)), 1,
		uintptr(unsafe.Pointer(&devices)), uintptr(unsafe.Pointer(&ranks)), uintptr(size), uintptr(unsafe.Pointer(&id[0])))
	return comm, number
}

func (c *cncl) State(comm uintptr, _ *int32) int { return c.asyncError.Fast(comm) }

func (c *cncl) Explain(uintptr) string { return "" }
