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

// Ranks can pass each other small messages beside their data, which strict mode does: a message to one
// rank, or an attachment that goes to all with a collective.

// maxMailBytes is the most bytes in a message or an attachment.
const maxMailBytes = 64 << 10

// mailbox is a rank's outgoing messages and attachments, in the control block.
type mailbox struct {
	// out is the rank's latest message. sent counts those to each peer, and read those from it.
	out        messageBuffer
	sent, read [maxRanks]atomic.Uint32
	// attachments are those of the rank's last two collectives.
	attachments [2]messageBuffer
	listening   atomic.Bool
	bell        [4]byte
	_           [32]byte
}

type messageBuffer struct {
	length int64
	data   [maxMailBytes]byte
}

func (s *messageBuffer) set(text []byte) { s.length = int64(copy(s.data[:], text)) }
func (s *messageBuffer) bytes() []byte   { return s.data[:s.length] }

func (m *mailbox) ring() { shm.BellAt(m.bell[:], 0).Ring() }

type mailState struct {
	listen  sync.Once
	sending sync.Mutex
}

// Listen has each message to this rank passed to read, on a goroutine of its own,
// until the communicator closes. An error fails the communicator. Only the first call counts.
func (c *Comm) Listen(read func(from int, message []byte) error) {
	c.mail.listen.Do(func() {
		if c.lockMapping() != nil {
			return
		}
		c.ownData.mailbox.listening.Store(true)
		go func() {
			defer c.unlockMapping()
			c.listen(read)
		}()
	})
}

func (c *Comm) listen(read func(from int, message []byte) error) {
	own, from := &c.ownData.mailbox, 0
	arrived := func() bool {
		for range c.size {
			if from = (from + 1) % c.size; c.rankData[from].mailbox.sent[c.rank].Load() != own.read[from].Load() {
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
		// After a failure the sender no longer waits, and may be changing the message.
		if !c.failed() {
			if err := read(from, c.rankData[from].mailbox.out.bytes()); err != nil {
				c.fail(status.Of(err), "%s", status.From(err).Text)
			}
		}
		own.read[from].Add(1)
		c.counters[from].ringAll()
	}
}

// AllListening reports whether every rank has called Listen.
func (c *Comm) AllListening() bool {
	if c.lockMapping() != nil {
		return false
	}
	defer c.unlockMapping()
	for r := range c.rankData {
		if !c.rankData[r].mailbox.listening.Load() {
			return false
		}
	}
	return true
}

// SendMessage sends a message to a rank that listens, and returns once that rank has read it.
func (c *Comm) SendMessage(ctx context.Context, peer int, message []byte) error {
	c.mail.sending.Lock()
	defer c.mail.sending.Unlock()
	return c.access(peer, func() bool {
		own, theirs := &c.ownData.mailbox, &c.rankData[peer].mailbox
		own.out.set(message)
		number := own.sent[peer].Add(1)
		theirs.ring()
		read := func() bool { return theirs.read[c.rank].Load() == number }
		return c.awaitAux(ctx, read, func() { c.failIfGone(func(r int) bool { return r == peer && !read() }) }) && !c.failed()
	})
}

// Attach sends an attachment with this rank's next collective, which must not be an exchange or begin early.
func (c *Comm) Attach(attachment []byte) {
	if c.lockMapping() != nil {
		return
	}
	defer c.unlockMapping()
	c.ownData.mailbox.attachments[(c.ownCounters.arrived.Load()+1)%2].set(attachment)
}

// Attachments yields the attachments that came with the collective that has just ended.
func (c *Comm) Attachments() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if c.lockMapping() != nil {
			return
		}
		defer c.unlockMapping()
		for r := range c.rankData {
			if attachment := c.rankData[r].mailbox.attachments[c.ownCounters.arrived.Load()%2].bytes(); len(attachment) > 0 && !yield(attachment) {
				return
			}
		}
	}
}
