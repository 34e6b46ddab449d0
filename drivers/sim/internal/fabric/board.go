package fabric

import (
	"fmt"
	"path"
	"sync/atomic"
	"unsafe"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/collective/schedule"
	"github.com/accelkit/accelkit/internal/shm"
)

// board is a communicator's shared memory: a header, and for each rank a seat,
// its recent calls, a desk and scratch memory.
// A rank writes only its own, and announces plain fields by storing an
// atomic one after them. Most pages are never touched, and so take no memory.
type board struct {
	mapping []byte
	header  *header
	seats   []seat
	calls   []call // by number, then rank
	desks   []desk
}

type header struct {
	// failedBy is 0, or 1 more than the rank whose failure is the communicator's.
	failedBy atomic.Uint32
	_        [60]byte
}

// seat has a rank's counters. Ranks that share a core start each turn with no
// address translations cached, so what they all read is packed into few pages.
type seat struct {
	// arrived counts the collectives that the rank has begun, exchanges aside.
	arrived atomic.Uint64
	// posted is the rank's last Post.
	posted atomic.Uint64
	_      [48]byte

	// bells wake the rank: the first from a collective, the others from waits beside it.
	bells [4 * (1 + sideBells)]byte
	// awaits is 0, or 1 more than the one rank that it is waiting for.
	awaits atomic.Int32
	left   atomic.Bool
	// wakeAt is the collective that the awaited rank must have finished before waking it is worth while.
	wakeAt atomic.Uint64
	_      [48]byte

	// finished is the last collective that the rank has ended.
	finished atomic.Uint64
	// writing counts its writes in progress to other ranks' memory.
	writing atomic.Int32
	_       [52]byte
}

// call is a rank's part in a collective, as the others need to know it.
type call struct {
	terms
	// buffers are the offsets of Input and Output in the rank's memory.
	buffers [2]int64
	// scratch serves a plan that lingers and needs no more. Its start shares the cache line of the terms.
	scratch [tinyScratch]byte
}

// desk is the rest of what a rank shows the others.
type desk struct {
	details [recentCalls]details

	exchangeSite site
	links        [maxRanks]link
	failure      failure
	mailbox      mailbox

	// met counts the rank's calls of meet, and said has its argument in the last two.
	met  atomic.Uint64
	said [2]int64
	// symmetric holds where each symmetric allocation begins in the rank's memory.
	symmetric [maxSymmetric]atomic.Int64
	_         [40]byte
}

type details struct {
	site site
	// scratch serves any other plan that lingers.
	scratch [smallScratch]byte
	// counts begin with the Counts of an uneven form, as far as they fit.
	counts [2 * maxRanks]int64
}

const (
	// recentCalls is how many of a rank's calls the board keeps, and so bounds how far it gets ahead.
	recentCalls  = 64
	sideBells    = 15
	tinyScratch  = 88
	smallScratch = 2 * schedule.SmallBytes
)

// link is what a rank tells one peer about the transfers between them.
type link struct {
	asked atomic.Uint64 // a tally
	// offered and taken are the last Posts of its lanes to and from the peer. The rest describes the send on offer.
	offered, taken atomic.Uint32
	offset, size   int64
	element        driver.Type
	_              [31]byte
}

func (l *link) posted(receive bool) *atomic.Uint32 {
	if receive {
		return &l.taken
	}
	return &l.offered
}

type site struct {
	line   int32
	length uint8
	file   [123]byte
}

func (s *site) set(from *status.Site) {
	s.length = 0
	if from != nil && from.File != "" {
		s.line, s.length = int32(from.Line), uint8(copy(s.file[:], path.Base(from.File)))
	}
}

// at returns words to put after a call, or "".
func (s *site) at() string {
	if s.length == 0 {
		return ""
	}
	return fmt.Sprintf(" at %s:%d", s.file[:s.length], s.line)
}

type failure struct {
	code   status.Code
	length uint16
	text   [4092]byte
}

func (f *failure) set(text string) { f.length = uint16(copy(f.text[:], text)) }

func (f *failure) String() string { return string(f.text[:f.length]) }

// The seats come first, so that they begin a page, and the header follows them.
func headerStart(size int) int  { return size * int(unsafe.Sizeof(seat{})) }
func callStart(size int) int    { return headerStart(size) + int(unsafe.Sizeof(header{})) }
func deskStart(size int) int    { return callStart(size) + size*recentCalls*int(unsafe.Sizeof(call{})) }
func scratchStart(size int) int { return deskStart(size) + size*int(unsafe.Sizeof(desk{})) }
func boardBytes(size int) int64 { return int64(scratchStart(size) + size*schedule.DefaultScratch) }

func newBoard(mapping []byte, size int) board {
	at := func(offset int) unsafe.Pointer { return unsafe.Pointer(&mapping[:boardBytes(size)][offset]) }
	return board{
		mapping: mapping,
		seats:   unsafe.Slice((*seat)(at(0)), size),
		header:  (*header)(at(headerStart(size))),
		calls:   unsafe.Slice((*call)(at(callStart(size))), size*recentCalls),
		desks:   unsafe.Slice((*desk)(at(deskStart(size))), size),
	}
}

// scratch returns a rank's staging memory, which does not grow with the message.
func (b *board) scratch(rank int) []byte {
	return b.mapping[scratchStart(len(b.seats))+rank*schedule.DefaultScratch:][:schedule.DefaultScratch]
}

// joined reports whether a rank has come to the meet that ends Join.
func (b *board) joined(rank int) bool { return b.desks[rank].met.Load() > 0 }

func (b *board) call(rank int, number uint64) *call {
	return &b.calls[int(number%recentCalls)*len(b.seats)+rank]
}

func (b *board) details(rank int, number uint64) *details {
	return &b.desks[rank].details[number%recentCalls]
}

func (s *seat) mainBell() shm.Bell      { return shm.BellAt(s.bells[:], 0) }
func (s *seat) sideBell(i int) shm.Bell { return shm.BellAt(s.bells[:], 4*(1+i)) }

func (s *seat) ringAll() {
	for at := 0; at < len(s.bells); at += 4 {
		shm.BellAt(s.bells[:], at).Ring()
	}
}
