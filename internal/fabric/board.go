package fabric

import (
	"fmt"
	"path"
	"sync/atomic"
	"unsafe"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/schedule"
	"github.com/accelkit/accelkit/internal/shm"
)

// board is a communicator's shared memory: a header, and a seat for each rank.
// A rank writes only its own seat, and announces plain fields by storing an
// atomic one after them. Most pages are never touched, and so take no memory.
type board struct {
	mapping []byte
	header  *header
	seats   []*seat
}

type header struct {
	// failedBy is 0, or 1 more than the rank whose failure is the communicator's.
	failedBy atomic.Uint32
}

// line keeps words that change at different times in different cache lines.
type line [64]byte

type seat struct {
	// arrived counts the collectives that the rank has begun, exchanges aside.
	// The latest is in calls[arrived%2].
	arrived atomic.Uint64
	// posted is the rank's last Post, and finished the last collective that it has ended.
	posted, finished atomic.Uint64
	_                line

	// bells wake the rank: the first from a collective, the others from waits beside it.
	bells [4 * (1 + sideBells)]byte
	_     line
	// awaits is 0, or 1 more than the rank whose Post it is waiting for.
	awaits atomic.Int32
	_      line
	// writing counts its writes in progress to other ranks' memory.
	writing atomic.Int32
	left    atomic.Bool
	_       line

	// A rank can be one collective ahead of another, never two, so two of each suffice.
	calls [2]call
	small [2][smallScratch]byte

	exchangeSite site
	links        [MaxRanks]link
	failure      failure

	// met counts the rank's calls of meet, and said has its argument in the last two.
	met  atomic.Uint64
	said [2]int64
	// symmetric holds where each symmetric allocation begins in the rank's memory.
	symmetric [MaxSymmetric]atomic.Int64
}

const (
	sideBells    = 15
	smallScratch = 2 * schedule.SmallBytes

	page = 16 << 10
	// The extra line keeps the seats' first words out of one another's cache sets.
	seatBytes = (int(unsafe.Sizeof(seat{}))+page-1)/page*page + len(line{})
)

// call is a rank's part in a collective, as the others need to know it.
type call struct {
	terms
	// buffers are the offsets of Input and Output in the rank's memory.
	buffers [2]int64
	_       line
	site    site
	// counts begin with the Counts of an uneven form, as far as they fit.
	counts [2 * MaxRanks]int64
}

// link is what a rank tells one peer about the transfers between them.
type link struct {
	asked atomic.Uint64 // a tally
	// offered is the ticket of the send described below, and taken that of the last receive done.
	offered, taken atomic.Uint32
	offset, size   int64
	element        driver.Type
	_              [24]byte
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

func scratchStart(size int) int { return (page + size*seatBytes + page - 1) / page * page }

func boardBytes(size int) int64 { return int64(scratchStart(size) + size*schedule.DefaultScratch) }

func newBoard(mapping []byte, size int) board {
	b := board{mapping: mapping, header: (*header)(unsafe.Pointer(&mapping[0])), seats: make([]*seat, size)}
	for r := range b.seats {
		b.seats[r] = (*seat)(unsafe.Pointer(&mapping[page+r*seatBytes:][:seatBytes][0]))
	}
	return b
}

// scratch returns a rank's staging memory, which does not grow with the message.
func (b *board) scratch(rank int) []byte {
	return b.mapping[scratchStart(len(b.seats))+rank*schedule.DefaultScratch:][:schedule.DefaultScratch]
}

func (s *seat) mainBell() shm.Bell      { return shm.BellAt(s.bells[:], 0) }
func (s *seat) sideBell(i int) shm.Bell { return shm.BellAt(s.bells[:], 4*(1+i)) }

func (s *seat) ringAll() {
	for at := 0; at < len(s.bells); at += 4 {
		shm.BellAt(s.bells[:], at).Ring()
	}
}
