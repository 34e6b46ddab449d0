package sim

import (
	"context"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/drivers/sim/internal/fabric"
	"github.com/accelkit/accelkit/drivers/sim/internal/strict"
)

// symmetricSlot identifies a symmetric allocation. It is zero for other memory.
type symmetricSlot struct {
	comm *comm
	slot fabric.Slot
}

func (d *device) AllocSymmetric(ctx context.Context, communicator driver.Handle, size int64) (driver.Handle, error) {
	c, err := find[*comm](d, communicator)
	if err != nil {
		return 0, err
	}
	var m *memory
	offset := int64(fabric.NoMemory)
	h, err := d.Alloc(ctx, size)
	if err == nil {
		m, err = find[*memory](d, h)
	}
	if err == nil {
		offset = m.block.offset
	} else if status.Of(err) != status.OutOfMemory {
		return 0, err
	}
	if d.config.strict {
		c.Listen(c.readMessage)
	}
	c.mu.Lock() // from before the peers can know of the memory, since their messages look it up
	defer c.mu.Unlock()
	// Running out is not transient here: all ranks would have to try again together.
	slot, err := c.Share(ctx, offset)
	if err != nil {
		if m != nil {
			if status.Of(err) != status.OutOfMemory { // on which all ranks agree
				m.block.quarantine(c.WritesEnded())
			}
			_ = d.Release(ctx, h) // the handle is good
		}
		return 0, err
	}
	m.symmetric = symmetricSlot{c, slot}
	if c.checksPeers.Store(c.AllListening()); c.checksPeers.Load() {
		d.tracker.MarkSymmetric(h)
	} else {
		d.tracker.Release(h) // some rank's accesses would go unseen
	}
	c.symmetric[slot] = h
	return h, nil
}

func (d *device) FreeSymmetric(ctx context.Context, h driver.Handle) error {
	m, err := find[*memory](d, h)
	if err != nil {
		return err
	}
	c := m.symmetric.comm
	if c == nil {
		return statuses.Errorf(invalidValue, "the memory is not symmetric")
	}
	if err := c.Unshare(ctx, m.symmetric.slot); err != nil {
		return err
	}
	c.mu.Lock()
	delete(c.symmetric, m.symmetric.slot)
	c.peerClocks.forget(m.symmetric.slot)
	c.mu.Unlock()
	m.symmetric = symmetricSlot{}
	return d.Release(ctx, h)
}

func (c *comm) releaseSymmetric() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, h := range c.symmetric {
		_ = c.device.Release(context.Background(), h) // a device that is closing has released it
	}
	clear(c.symmetric)
}

// address returns the name that every rank has for a region of symmetric memory.
func (r region) address() fabric.Address {
	return fabric.Address{Slot: r.symmetric.slot, Offset: r.offset}
}

// oneSided runs a Put, a Get or a WaitSignal.
func (s *stream) oneSided(ctx context.Context, c *comm, command *driver.Command, tracked *strict.Command) error {
	var regions [3]region
	for i, span := range [...]driver.Span{command.Dst, command.Src, command.Remote.Signal} {
		var err error
		if regions[i], err = s.resolve(span); err != nil {
			return err
		}
	}
	dst, src, signal, remote := regions[0], regions[1], regions[2], &command.Remote

	checked := tracked != nil && c.checksPeers.Load()
	if command.Kind == driver.WaitSignal {
		err := fabricStatus(c.WaitSignal(ctx, signal.address(), remote.Compare, remote.Value))
		if err == nil && checked {
			err = c.acquireSignal(tracked, remote.Signal, signal.address())
		}
		return err
	}
	if checked {
		if err := c.checkOneSided(ctx, tracked, command, dst, src, signal); err != nil {
			return err
		}
	}

	var err error
	switch {
	case len(dst.data) == 0:
	case command.Kind == driver.Get:
		err = c.Get(remote.Peer, dst.data, src.address())
	default:
		err = c.Put(remote.Peer, dst.address(), src.data)
	}
	if err == nil && command.Kind == driver.Put && len(signal.data) > 0 {
		err = c.Signal(remote.Peer, signal.address(), remote.Update, remote.Value)
	}
	return fabricStatus(err)
}
