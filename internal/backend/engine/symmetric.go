package engine

import (
	"cmp"
	"context"
	"math"
	"runtime"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// AllocSymmetric implements driver.SymmetricAllocator.
func (d *device) AllocSymmetric(ctx context.Context, h driver.Handle, size int64) (driver.Handle, error) {
	c := find[*comm](d, h)
	switch {
	case d.symmetric.absent != nil:
		return 0, d.symmetric.absent
	case c == nil:
		return 0, unknownHandle("a communicator", h)
	}
	// A rank that stops waiting is out of step with the others from then on.
	defer context.AfterFunc(ctx, func() { c.abort(errAborted) })()
	return d.create(ctx, func() (object, error) {
		if err := processHeap.rendezvous(c); err != nil {
			return nil, err
		}
		if err := processHeap.checkRoom(c, size); err != nil {
			return nil, err
		}
		b, err := processHeap.alloc(d.symmetric.lib, size)
		return &memory{Memory: &Memory{Handle: b.address, Size: size}, dev: d, owner: c, serial: b.serial}, err
	})
}

// FreeSymmetric implements driver.SymmetricAllocator. The memory is freed at the next
// AllocSymmetric, since the communicator may be busy with the program's operations.
func (d *device) FreeSymmetric(ctx context.Context, h driver.Handle) error { return d.Release(ctx, h) }

func (m *memory) block() block { return block{m.Handle, m.serial} }

// releaseSymmetric releases the symmetric memory that a communicator still has.
func (d *device) releaseSymmetric(c *comm) {
	owned := d.objects.RemoveFunc(func(o object) bool {
		m, ok := o.(*memory)
		return ok && m.owner == c
	})
	for _, o := range owned {
		processHeap.deferFree(o.(*memory).block())
	}
}

// gather returns every rank's bytes, end to end, outside any of the program's
// streams. The communicator's earlier operations must have ended.
func (c *comm) gather(mine []byte) ([]byte, error) {
	d := c.dev
	d.gatherMu.Lock()
	defer d.gatherMu.Unlock()
	everyone := make([]byte, len(mine)*c.size)
	buffer, err := d.gatherScratch.atLeast(d, int64(len(everyone)))
	if err != nil {
		return nil, err
	}
	queue, err := d.context.NewQueue(0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = queue.Close() }()
	var pinner runtime.Pinner // which also keeps the two off the stack
	defer pinner.Unpin()
	pinner.Pin(&mine[0])
	pinner.Pin(&everyone[0])

	share := buffer.Part(int64(c.rank*len(mine)), int64(len(mine)))
	if err := queue.CopyToDevice(share, mine); err != nil {
		return nil, err
	}
	c.begin(operation{})
	issued := c.invoke(c.calls.AllGather, share.Address(), buffer.Address(), uintptr(len(mine)), c.calls.Types[driver.Uint8], c.native, queue.Handle())
	ended := synchronize(queue)
	if err := cmp.Or(issued, c.end(nil), ended); err != nil {
		return nil, err
	}
	if err := queue.CopyToHost(everyone, buffer); err != nil {
		return nil, err
	}
	return everyone, synchronize(queue)
}

// remote issues a command on symmetric memory.
func (s *stream) remote(command *driver.Command, cp *checkpoint) error {
	d, r := s.dev, &command.Remote
	c := find[*comm](d, r.Comm)
	switch {
	case d.symmetric.absent != nil:
		return d.symmetric.absent
	case c == nil:
		return unknownHandle("a communicator", r.Comm)
	case !processHeap.livesIn(d.context.Handle()) && command.Kind == driver.SymmetricBarrier:
		// With no heap there are no puts, and the library would end the process if called.
		return s.collective(&driver.Command{Collective: driver.Collective{Comm: r.Comm, Kind: driver.Barrier, Number: command.Collective.Number}}, cp)
	case !processHeap.livesIn(d.context.Handle()):
		return status.Errorf(status.InvalidUsage, "the communicator has no symmetric memory")
	}
	dst, dstErr := s.address(command.Dst)
	src, srcErr := s.address(command.Src)
	signal, signalErr := s.region(r.Signal)
	if err := cmp.Or(dstErr, srcErr, signalErr); err != nil {
		return err
	}

	if err := s.throttle(); err != nil {
		return err
	}
	op := operation{stream: s, number: command.Collective.Number}
	if command.Kind == driver.WaitSignal {
		unblocking, possible := unblockingValue(r.Compare, r.Value)
		if !possible {
			<-c.failed // which closing the device brings about too
			return c.failure.Load()
		}
		op.signal, op.unblockingValue = signal, unblocking
	}
	if command.Kind == driver.WaitSignal || command.Kind == driver.SymmetricBarrier {
		cp.comm = c.begin(op)
	}
	var err error
	processHeap.withLibrary(func() {
		if failure := c.failure.Load(); failure != nil {
			err = failure
			return
		}
		switch command.Kind {
		case driver.SymmetricBarrier:
			d.symmetric.lib.Flush(s.queue.Handle())
			return
		case driver.Put, driver.Get:
			err = s.prepareLink(command)
		}
		if err == nil {
			d.symmetric.lib.Issue(s.queue.Handle(), command, dst, src, signal.Address())
		}
	})
	if err == nil && command.Kind == driver.SymmetricBarrier {
		// The communicator's barrier and not the library's, since this one can be aborted.
		return c.barrier(s.queue.Handle())
	}
	return err
}

// unblockingValue returns a value of a signal that ends a wait.
func unblockingValue(compare driver.Comparison, value uint64) (_ uint64, possible bool) {
	switch compare {
	case driver.NotEqual:
		return ^value, true
	case driver.Greater:
		return math.MaxUint64, value != math.MaxUint64
	case driver.Less:
		return 0, value != 0
	default:
		return value, true
	}
}

// unblockSignalWaits gives each signal that is waited for a value that ends the wait,
// which is the only way to abort one. It reports whether there were any.
func (d *device) unblockSignalWaits(running []operation) (waiting bool) {
	for _, op := range running {
		if !op.waitsForSignal() {
			continue
		}
		value := driver.Scalar{Type: driver.Uint64, Bits: op.unblockingValue}
		if d.runInternal(func(q Queue) error { return q.Fill(op.signal, value) }) != nil {
			return false
		}
		waiting = true
	}
	return waiting
}
