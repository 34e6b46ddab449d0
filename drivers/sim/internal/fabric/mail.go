package fabric

import (
	"context"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/shm"
	"github.com/accelkit/accelkit/internal/spin"
)

// Ranks can pass each other small messages beside their data, which strict mode
// does: a letter to one rank, or a note to all with a collective.

// maxLetter is the most bytes in a letter or a note.
const maxLetter = 64 << 10

// mailbox is the part of a desk that holds them.
type mailbox struct {
	// out is the rank's latest letter. sent counts those to each peer, and read those from it.
	out        sheet
	sent, read [maxRanks]atomic.Uint32
	// notes belong to the rank's last two collectives.
	notes     [2]sheet
	listening atomic.Bool
	bell      [4]byte
	_         [32]byte
}

type sheet struct {
	length int64
	text   [maxLetter]byte
}

func (s *sheet) set(text []byte) { s.length = int64(copy(s.text[:], text)) }
func (s *sheet) bytes() []byte   { return s.text[:s.length] }

func (m *mailbox) ring() { shm.BellAt(m.bell[:], 0).Ring() }

type mailState struct {
	listen  sync.Once
	sending sync.Mutex
}

// Listen has each letter to this rank passed to read, on a goroutine of its own,
// until the communicator closes. An error fails the communicator. Only the first call counts.
func (c *Comm) Listen(read func(from int, letter []byte) error) {
	c.mail.listen.Do(func() {
		if c.enter() != nil {
			return
		}
		c.desk.mailbox.listening.Store(true)
		go func() {
			defer c.leave()
			c.listen(read)
		}()
	})
}

func (c *Comm) listen(read func(from int, letter []byte) error) {
	own, from := &c.desk.mailbox, 0
	arrived := func() bool {
		for range c.size {
			if from = (from + 1) % c.size; c.desks[from].mailbox.sent[c.rank].Load() != own.read[from].Load() {
				return true
			}
		}
		return false
	}
	crowd := spin.Crowd{Goroutines: true}
	for !c.closed.Load() {
		if !crowd.Until(arrived) {
			shm.BellAt(own.bell[:], 0).Sleep(func() bool { return arrived() || c.closed.Load() }, time.Second)
			continue
		}
		// After a failure the sender no longer waits, and may be changing the letter.
		if !c.failed() {
			if err := read(from, c.desks[from].mailbox.out.bytes()); err != nil {
				c.fail(status.Of(err), "%s", status.From(err).Text)
			}
		}
		own.read[from].Add(1)
		c.seats[from].ringAll()
	}
}

// AllListen reports whether every rank has called Listen.
func (c *Comm) AllListen() bool {
	if c.enter() != nil {
		return false
	}
	defer c.leave()
	for r := range c.desks {
		if !c.desks[r].mailbox.listening.Load() {
			return false
		}
	}
	return true
}

// Tell gives a letter to a rank that listens, and returns once that has read it.
func (c *Comm) Tell(ctx context.Context, peer int, letter []byte) error {
	c.mail.sending.Lock()
	defer c.mail.sending.Unlock()
	return c.access(peer, func() bool {
		own, theirs := &c.desk.mailbox, &c.desks[peer].mailbox
		own.out.set(letter)
		number := own.sent[peer].Add(1)
		theirs.ring()
		read := func() bool { return theirs.read[c.rank].Load() == number }
		return c.awaitAside(ctx, read, func() { c.failIfGone(func(r int) bool { return r == peer && !read() }) }) && !c.failed()
	})
}

// Attach sends a note with this rank's next collective, which must not be an exchange or begin early.
func (c *Comm) Attach(note []byte) {
	if c.enter() != nil {
		return
	}
	defer c.leave()
	c.desk.mailbox.notes[(c.self.arrived.Load()+1)%2].set(note)
}

// Notes yields the notes that came with the collective that has just ended.
func (c *Comm) Notes() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if c.enter() != nil {
			return
		}
		defer c.leave()
		for r := range c.desks {
			if note := c.desks[r].mailbox.notes[c.self.arrived.Load()%2].bytes(); len(note) > 0 && !yield(note) {
				return
			}
		}
	}
}
