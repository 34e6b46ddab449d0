// Package nvshmem binds NVSHMEM's host library as the engine's symmetric memory.
//
// Its calls on streams return nothing and end the process if they fail, which
// the program sees as a lost device.
package nvshmem

import (
	"encoding/binary"
	"structs"
	"unsafe"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/backend/engine"
	"github.com/accelkit/accelkit/internal/native"
)

// From NVSHMEM's headers. A struct's version has its size in the low half.
const (
	idSize        = 128
	idVersion     = 1<<16 + idSize
	attrVersion   = 2<<16 + 144
	argsVersion   = 2<<16 + 128
	idArgsVersion = 1<<16 + 24

	initWithUniqueID = 8
	// The states of a library that has started run from initialized to fullMPG.
	initialized, fullMPG = 2, 4

	errorOutOfMemory, errorInternal = 2, 7
)

var (
	updates     = [...]uintptr{driver.SignalSet: 9, driver.SignalAdd: 10}
	comparisons = [...]uintptr{
		driver.Equal: 0, driver.NotEqual: 1, driver.Greater: 2, driver.LessOrEqual: 3, driver.Less: 4, driver.GreaterOrEqual: 5,
	}
)

// initAttr is nvshmemx_init_attr_t.
type initAttr struct {
	_       structs.HostLayout
	version int32
	mpiComm uintptr
	args    struct {
		version int32
		id      struct {
			version    int32
			id         uintptr
			rank, size int32
		}
		device int32
		_      [92]byte
	}
}

// Library is NVSHMEM, loaded. It implements engine.Symmetric.
type Library struct {
	engine.Library
	// id stays here because the library keeps a pointer to it.
	id [idSize]byte

	newID, setID, start, state, malloc, free       native.Func
	put, putSignal, signal, get, waitSignal, quiet native.Func
}

func (l *Library) symbols() []native.Symbol {
	return []native.Symbol{
		native.Optional(&l.GetVersion, "nvshmemx_vendor_get_version_info"),
		native.Required(&l.newID, "nvshmemx_get_uniqueid"),
		native.Required(&l.setID, "nvshmemx_set_attr_uniqueid_args"),
		native.Required(&l.start, "nvshmemx_hostlib_init_attr"),
		native.Required(&l.state, "nvshmemx_init_status"),
		native.Required(&l.malloc, "nvshmem_malloc"),
		native.Required(&l.free, "nvshmem_free"),
		native.Required(&l.put, "nvshmemx_putmem_on_stream"),
		native.Required(&l.putSignal, "nvshmemx_putmem_signal_on_stream"),
		native.Required(&l.signal, "nvshmemx_signal_op_on_stream"),
		native.Required(&l.get, "nvshmemx_getmem_on_stream"),
		native.Required(&l.waitSignal, "nvshmemx_signal_wait_until_on_stream"),
		native.Required(&l.quiet, "nvshmemx_quiet_on_stream"),
	}
}

// Load finds the library and binds it. Its statuses are those of the table.
func Load(search native.Search, statuses *status.Table) (*Library, error) {
	l := new(Library)
	l.Statuses = statuses
	return l, l.Load(search, l.symbols(), engine.MajorMinorPatch, nil)
}

// IDSize implements engine.Symmetric.
func (l *Library) IDSize() int { return idSize }

// NewID implements engine.Symmetric.
func (l *Library) NewID() ([]byte, error) {
	defer native.KeepSignalHandlers()()
	id := make([]byte, idSize)
	binary.LittleEndian.PutUint32(id, idVersion)
	return id, l.Try(l.newID, uintptr(unsafe.Pointer(&id[0])))
}

// Init implements engine.Symmetric. The library takes the thread's device.
func (l *Library) Init(id []byte, rank, size int) error {
	defer native.KeepSignalHandlers()() // from the transports that it loads, such as UCX
	l.id = [idSize]byte(id)
	attr := &initAttr{version: attrVersion}
	attr.args.version, attr.args.id.version, attr.args.device = argsVersion, idArgsVersion, -1
	if err := l.Try(l.setID, uintptr(rank), uintptr(size), uintptr(unsafe.Pointer(&l.id)), uintptr(unsafe.Pointer(attr))); err != nil {
		return err
	}
	if err := l.Try(l.start, initWithUniqueID, uintptr(unsafe.Pointer(attr))); err != nil {
		return err
	}
	// It can succeed having only found the other ranks, and would then exit at the first allocation.
	if state := l.state.Call(); state < initialized || state > fullMPG {
		return l.Statuses.Errorf(errorInternal, "the library found the other ranks but did not start on the device (state %d)", state)
	}
	return nil
}

// Alloc implements engine.Symmetric.
func (l *Library) Alloc(size int64) (uintptr, error) {
	address := l.malloc.Word(uintptr(size))
	if address == 0 {
		err := l.Statuses.Errorf(errorOutOfMemory, "the symmetric heap has no room for %d bytes", size)
		err.Transient = false // trying again would take every rank
		return 0, err
	}
	return address, nil
}

// Free implements engine.Symmetric.
func (l *Library) Free(address uintptr) { l.free.Fast(address) }

// Flush implements engine.Symmetric.
func (l *Library) Flush(stream uintptr) { l.quiet.Fast(stream) }

// Issue implements engine.Symmetric.
func (l *Library) Issue(stream uintptr, c *driver.Command, dst, src, signal uintptr) {
	r := &c.Remote
	size, peer, value, signals := uintptr(c.Src.Size), uintptr(r.Peer), uintptr(r.Value), r.Signal.Size > 0
	switch {
	case c.Kind == driver.WaitSignal && r.Compare == driver.GreaterOrEqual:
		// The library may give this one to the hardware, whose comparison wraps around and is not unsigned.
		if value > 0 {
			l.waitSignal.Fast(signal, comparisons[driver.Greater], value-1, stream)
		}
	case c.Kind == driver.WaitSignal:
		l.waitSignal.Fast(signal, comparisons[r.Compare], value, stream)
	case size > 0 && c.Kind == driver.Get:
		l.get.Fast(dst, src, size, peer, stream)
	case size > 0 && signals:
		l.quiet.Fast(stream) // NVSHMEM orders a signal after its own put only; ours follows the stream's earlier puts too
		l.putSignal.Fast(dst, src, size, signal, value, updates[r.Update], peer, stream)
	case size > 0:
		l.put.Fast(dst, src, size, peer, stream)
	case signals:
		l.quiet.Fast(stream)
		l.signal.Fast(signal, value, updates[r.Update], peer, stream)
	}
}
