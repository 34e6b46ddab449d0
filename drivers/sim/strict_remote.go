package sim

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/drivers/sim/internal/fabric"
	"github.com/accelkit/accelkit/drivers/sim/internal/strict"
)

// This file is strict mode between ranks. Before a rank accesses a peer's symmetric memory it sends
// the peer a message, and the peer's tracker checks the access like one of its own.

// peerMessage describes a command's accesses to a peer's symmetric memory. One with no accesses only
// carries a send's vector clock to its receiver.
type peerMessage struct {
	From   strict.RemoteCommand
	Clock  []byte
	Data   *remoteAccess
	Signal *remoteAccess
}

// remoteAccess is an access whose allocation is named by its slot, since handles differ between ranks.
type remoteAccess struct {
	Slot fabric.Slot
	strict.SymmetricAccess
}

// peerClocks is the vector clocks that peers have sent to a rank, which its signal waits and receives
// acquire.
type peerClocks struct {
	mu       sync.Mutex
	bySignal map[fabric.Address]strict.VectorClock
	bySender map[int]strict.VectorClock
}

func newPeerClocks() *peerClocks {
	return &peerClocks{bySignal: map[fabric.Address]strict.VectorClock{}, bySender: map[int]strict.VectorClock{}}
}

func (a *peerClocks) forget(slot fabric.Slot) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for signal := range a.bySignal {
		if signal.Slot == slot {
			delete(a.bySignal, signal)
		}
	}
}

// readMessage decodes and checks a peer's message.
func (c *comm) readMessage(from int, text []byte) error {
	var m peerMessage
	if err := json.Unmarshal(text, &m); err != nil {
		return statuses.Errorf(invalidValue, "rank %d sent nonsense: %v", from, err)
	}
	clock := strict.ParseVectorClock(m.Clock)
	return c.checkMessage(from, &m, clock, c.device.tracker.Import(m.From, fmt.Sprint("rank ", from), clock))
}

// checkMessage checks a message's accesses as those of sender, and keeps its vector clock.
func (c *comm) checkMessage(from int, m *peerMessage, clock strict.VectorClock, sender *strict.Command) error {
	for _, t := range [...]*remoteAccess{m.Data, m.Signal} {
		if t == nil {
			continue
		}
		c.mu.Lock()
		t.Span.Memory = c.symmetric[t.Slot]
		c.mu.Unlock()
		if err := sender.CheckSymmetric(t.SymmetricAccess); err != nil {
			return fmt.Errorf("in the symmetric memory of rank %d: %w", c.Rank(), err)
		}
	}
	a := c.peerClocks
	a.mu.Lock()
	defer a.mu.Unlock()
	if m.Signal != nil {
		signal := fabric.Address{Slot: m.Signal.Slot, Offset: m.Signal.Span.Offset}
		a.bySignal[signal] = a.bySignal[signal].Merge(clock)
	} else if m.Data == nil {
		a.bySender[from] = a.bySender[from].Merge(clock)
	}
	return nil
}

// sendMessage has a peer, which may be this rank, check a message from the running command.
func (c *comm) sendMessage(ctx context.Context, peer int, tracked *strict.Command, m peerMessage) error {
	clock := tracked.VectorClock()
	if peer == c.Rank() {
		return kernelStatus(c.checkMessage(peer, &m, clock, tracked))
	}
	m.From, m.Clock = tracked.Export(), clock.Append(nil)
	text, err := json.Marshal(m)
	if err == nil {
		err = c.SendMessage(ctx, peer, text)
	}
	return fabricStatus(err)
}

func (r region) access(kind strict.Kind, mustBeWritten bool) *remoteAccess {
	if len(r.data) == 0 {
		return nil
	}
	span := driver.Span{Offset: r.offset, Size: int64(len(r.data))}
	return &remoteAccess{r.symmetric.slot, strict.SymmetricAccess{Span: span, Kind: kind, MustBeWritten: mustBeWritten}}
}

// checkOneSided has the peer check a Put or a Get that is about to run.
func (c *comm) checkOneSided(ctx context.Context, tracked *strict.Command, command *driver.Command, dst, src, signal region) error {
	if command.Kind == driver.Get {
		return c.sendMessage(ctx, command.Remote.Peer, tracked, peerMessage{Data: src.access(strict.Read, true)})
	}
	return c.sendMessage(ctx, command.Remote.Peer, tracked,
		peerMessage{Data: dst.access(strict.Write, false), Signal: signal.access(strict.Atomic, command.Remote.Update == driver.SignalAdd)})
}

// acquireSignal orders a WaitSignal that has ended after the puts that updated its signal.
func (c *comm) acquireSignal(tracked *strict.Command, span driver.Span, signal fabric.Address) error {
	c.peerClocks.mu.Lock()
	clock := c.peerClocks.bySignal[signal]
	c.peerClocks.mu.Unlock()
	tracked.Acquire(clock)
	return kernelStatus(tracked.CheckSymmetric(strict.SymmetricAccess{Span: span, Kind: strict.Atomic, MustBeWritten: true}))
}

// runOrdered runs a collective, and orders it after all that the other ranks did before theirs.
func (c *comm) runOrdered(ctx context.Context, tracked *strict.Command, command *driver.Command, run func() error) error {
	if command.Collective.Kind == driver.Exchange {
		return c.runOrderedExchange(ctx, tracked, command.Collective.Transfers, run)
	}
	c.Attach(tracked.VectorClock().Append(nil))
	if err := run(); err != nil {
		return err
	}
	var all strict.VectorClock
	for attachment := range c.Attachments() {
		all = all.Merge(strict.ParseVectorClock(attachment))
	}
	tracked.Acquire(all)
	return nil
}

// runOrderedExchange runs an exchange, and orders it after the sends that it receives.
func (c *comm) runOrderedExchange(ctx context.Context, tracked *strict.Command, transfers []driver.Transfer, run func() error) error {
	if !c.checksPeers.Load() {
		return run()
	}
	for _, t := range transfers {
		if !t.Receive {
			if err := c.sendMessage(ctx, t.Peer, tracked, peerMessage{}); err != nil {
				return err
			}
		}
	}
	if err := run(); err != nil {
		return err
	}
	var all strict.VectorClock
	c.peerClocks.mu.Lock()
	for _, t := range transfers {
		if t.Receive {
			all = all.Merge(c.peerClocks.bySender[t.Peer])
		}
	}
	c.peerClocks.mu.Unlock()
	tracked.Acquire(all)
	return nil
}
