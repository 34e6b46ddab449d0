package acme

import (
	"context"
	"encoding/binary"
	"sync"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/driver/queue"
)

// card is an open device.
type card struct {
	*queue.Set // gives Submit and Notify
	info       driver.Info

	mu     sync.Mutex
	last   driver.Handle // the latest given out, of any kind
	blocks map[driver.Handle]block
	used   int64
}

// block is memory that commands can name.
type block struct {
	bytes  []byte
	onCard int64 // 0 for the program's pinned memory
}

func newCard(info driver.Info) *card {
	return &card{Set: queue.NewSet(), info: info, blocks: map[driver.Handle]block{}}
}

func (c *card) Info() driver.Info { return c.info }

func (c *card) Health(context.Context) (driver.Health, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return driver.Health{FreeBytes: cardBytes - c.used, TotalBytes: cardBytes, Objects: len(c.blocks) + c.Len()}, nil
}

func (c *card) Alloc(_ context.Context, size int64) (driver.Handle, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if free := cardBytes - c.used; size > free {
		return 0, statuses.Errorf(errFull, "%d bytes wanted, %d free", size, free)
	}
	c.used += size
	c.last++
	c.blocks[c.last] = block{bytes: make([]byte, size), onCard: size}
	return c.last, nil
}

func (c *card) Pin(_ context.Context, host driver.HostMemory) (driver.Handle, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last++
	c.blocks[c.last] = block{bytes: host.Bytes}
	return c.last, nil
}

func (c *card) NewStream(_ context.Context, _ driver.StreamOptions, p driver.Progress) (driver.Handle, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last++
	c.Add(c.last, p, queue.Worker{Run: c.run})
	return c.last, nil
}

// run does one command, on its stream's goroutine, and may block.
func (c *card) run(_ context.Context, _ uint64, cmd *driver.Command) error {
	switch cmd.Kind {
	case driver.Copy:
		copy(c.bytes(cmd.Dst), c.bytes(cmd.Src))
	case driver.Fill:
		dst := c.bytes(cmd.Dst)
		element := binary.LittleEndian.AppendUint64(nil, cmd.Value.Bits)[:cmd.Value.Type.Size()]
		for done := copy(dst, element); done < len(dst); {
			done += copy(dst[done:], dst[:done])
		}
	default:
		return statuses.Errorf(errOpcode, "%v", cmd.Kind)
	}
	return nil
}

// bytes need not check s: package accel has.
func (c *card) bytes(s driver.Span) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.blocks[s.Memory].bytes[s.Offset:][:s.Size]
}

func (c *card) Release(_ context.Context, h driver.Handle) error {
	if c.Remove(h) {
		return nil // it was a stream
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.used -= c.blocks[h].onCard
	delete(c.blocks, h)
	return nil
}

func (c *card) Close() error {
	c.Set.Close() // first, since running commands use the blocks
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.blocks)
	return nil
}
