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

// This file is strict mode between ranks. Before a rank touches a peer's symmetric
// memory it tells the peer, whose tracker checks that like an access of its own.

// letter announces accesses, or with none the order that a send gives its receiver.
type letter struct {
	From   strict.RemoteCommand
	Clock  []byte
	Data   *remoteTouch
	Signal *remoteTouch
}

type remoteTouch struct {
	Slot fabric.Slot
	strict.SymmetricAccess
}

// arrivals is the order that peers have passed to a rank, for its waits to pick up.
type arrivals struct {
	mu       sync.Mutex
	bySignal map[fabric.Address]strict.VectorClock
	bySender map[int]strict.VectorClock
}

func newArrivals() *arrivals {
	return &arrivals{bySignal: map[fabric.Address]strict.VectorClock{}, bySender: map[int]strict.VectorClock{}}
}

func (a *arrivals) forget(slot fabric.Slot) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for signal := range a.bySignal {
		if signal.Slot == slot {
			delete(a.bySignal, signal)
		}
	}
}

func (c *comm) readLetter(from int, text []byte) error {
	var l letter
	if err := json.Unmarshal(text, &l); err != nil {
		return statuses.Errorf(invalidValue, "rank %d sent nonsense: %v", from, err)
	}
	clock := strict.ParseVectorClock(l.Clock)
	return c.receive(from, &l, clock, c.device.tracker.Import(l.From, fmt.Sprint("rank ", from), clock))
}

func (c *comm) receive(from int, l *letter, clock strict.VectorClock, visitor *strict.Command) error {
	for _, t := range [...]*remoteTouch{l.Data, l.Signal} {
		if t == nil {
			continue
		}
		c.mu.Lock()
		t.Span.Memory = c.symmetric[t.Slot]
		c.mu.Unlock()
		if err := visitor.CheckSymmetric(t.SymmetricAccess); err != nil {
			return fmt.Errorf("in the symmetric memory of rank %d: %w", c.Rank(), err)
		}
	}
	a := c.arrivals
	a.mu.Lock()
	defer a.mu.Unlock()
	if l.Signal != nil {
		signal := fabric.Address{Slot: l.Signal.Slot, Offset: l.Signal.Span.Offset}
		a.bySignal[signal] = a.bySignal[signal].Merge(clock)
	} else if l.Data == nil {
		a.bySender[from] = a.bySender[from].Merge(clock)
	}
	return nil
}

func (c *comm) tell(ctx context.Context, peer int, tracked *strict.Command, l letter) error {
	clock := tracked.VectorClock()
	if peer == c.Rank() {
		return kernelStatus(c.receive(peer, &l, clock, tracked))
	}
	l.From, l.Clock = tracked.Export(), clock.Append(nil)
	text, err := json.Marshal(l)
	if err == nil {
		err = c.SendMessage(ctx, peer, text)
	}
	return withStatus(err)
}

func (r region) touch(kind strict.Kind, mustBeWritten bool) *remoteTouch {
	if len(r.data) == 0 {
		return nil
	}
	span := driver.Span{Offset: r.offset, Size: int64(len(r.data))}
	return &remoteTouch{r.symmetric.slot, strict.SymmetricAccess{Span: span, Kind: kind, MustBeWritten: mustBeWritten}}
}

// announce has the peer check a Put or a Get that is about to run.
func (c *comm) announce(ctx context.Context, tracked *strict.Command, command *driver.Command, dst, src, signal region) error {
	if command.Kind == driver.Get {
		return c.tell(ctx, command.Remote.Peer, tracked, letter{Data: src.touch(strict.Read, true)})
	}
	return c.tell(ctx, command.Remote.Peer, tracked,
		letter{Data: dst.touch(strict.Write, false), Signal: signal.touch(strict.Atomic, command.Remote.Update == driver.SignalAdd)})
}

// signalled puts a WaitSignal that has ended after the puts that updated its signal.
func (c *comm) signalled(tracked *strict.Command, span driver.Span, signal fabric.Address) error {
	c.arrivals.mu.Lock()
	clock := c.arrivals.bySignal[signal]
	c.arrivals.mu.Unlock()
	tracked.Acquire(clock)
	return kernelStatus(tracked.CheckSymmetric(strict.SymmetricAccess{Span: span, Kind: strict.Atomic, MustBeWritten: true}))
}

// ordered runs a collective, which puts it after what the ranks did before theirs.
func (c *comm) ordered(ctx context.Context, tracked *strict.Command, command *driver.Command, run func() error) error {
	if command.Collective.Kind == driver.Exchange {
		return c.orderedExchange(ctx, tracked, command.Collective.Transfers, run)
	}
	c.Attach(tracked.VectorClock().Append(nil))
	if err := run(); err != nil {
		return err
	}
	var all strict.VectorClock
	for note := range c.Attachments() {
		all = all.Merge(strict.ParseVectorClock(note))
	}
	tracked.Acquire(all)
	return nil
}

func (c *comm) orderedExchange(ctx context.Context, tracked *strict.Command, transfers []driver.Transfer, run func() error) error {
	if !c.checksPeers.Load() {
		return run()
	}
	for _, t := range transfers {
		if !t.Receive {
			if err := c.tell(ctx, t.Peer, tracked, letter{}); err != nil {
				return err
			}
		}
	}
	if err := run(); err != nil {
		return err
	}
	var all strict.VectorClock
	c.arrivals.mu.Lock()
	for _, t := range transfers {
		if t.Receive {
			all = all.Merge(c.arrivals.bySender[t.Peer])
		}
	}
	c.arrivals.mu.Unlock()
	tracked.Acquire(all)
	return nil
}
