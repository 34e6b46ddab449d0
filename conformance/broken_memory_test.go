package conformance_test

import (
	"context"
	"math"
	"time"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

var brokenMemory = []brokenDriver{
	{name: "drops the tail of a copy", caughtBy: "memory/write-read", command: func(c *driver.Command) {
		if c.Kind == driver.Copy && c.Dst.Size > 8 {
			c.Dst.Size &^= 3
			c.Src.Size &^= 3
		}
	}},
	{name: "aligns the source of a copy", caughtBy: "memory/copy-odd-ranges", command: func(c *driver.Command) {
		c.Src.Offset &^= 3
	}},
	{name: "fills with 32 bits", caughtBy: "memory/fill", command: func(c *driver.Command) {
		if c.Kind == driver.Fill && c.Value.Type.Size() == 8 {
			c.Value.Type = driver.Uint32
		}
	}},
	{name: "truncates offsets to 32 bits", caughtBy: "memory/past-4GiB", command: func(c *driver.Command) {
		c.Dst.Offset &= math.MaxUint32
		c.Src.Offset &= math.MaxUint32
	}},
	{name: "pins a copy of host memory", caughtBy: "memory/host-buffers", device: func(d sound) driver.Device { return pinsACopy{d} }},
	{name: "maps a failure to success", caughtBy: "memory/out-of-memory", device: onAllocFailure(func(error) error { return nil })},
	{name: "loses the native status", caughtBy: "memory/out-of-memory", device: onAllocFailure(func(error) error {
		return status.Errorf(status.OutOfMemory, "no room")
	})},
	{name: "makes out-of-memory fatal", caughtBy: "memory/out-of-memory", device: onAllocFailure(func(err error) error {
		e := status.From(err)
		e.Fatal = true
		return e
	})},
	{name: "closes without waiting", caughtBy: "device/close-with-running-work", device: closingEarly},
	{name: "leaks objects", caughtBy: "device/no-leaks", device: leaking},
	{name: "leaks memory", caughtBy: "device/free-memory", device: leaking},
	{name: "keeps what the pool gives back", caughtBy: "pool/gives-back", device: leaking},
	{name: "keeps a graph's memory", caughtBy: "graph/close-while-queued", device: leaking},
}

type pinsACopy struct{ sound }

func (d pinsACopy) Pin(ctx context.Context, host driver.HostMemory) (driver.Handle, error) {
	return d.sound.Pin(ctx, driver.HostMemory{Bytes: append([]byte(nil), host.Bytes...)})
}

type allocFailure struct {
	sound
	change func(error) error
}

func onAllocFailure(change func(error) error) func(sound) driver.Device {
	return func(d sound) driver.Device { return allocFailure{d, change} }
}

func (d allocFailure) Alloc(ctx context.Context, size int64) (driver.Handle, error) {
	h, err := d.sound.Alloc(ctx, size)
	if err != nil {
		err = d.change(err)
	}
	return h, err
}

type leaky struct{ sound }

func leaking(d sound) driver.Device { return leaky{d} }

func (leaky) Release(context.Context, driver.Handle) error { return nil }

// closesEarly is a slow device, whose Close leaves it to finish its queue.
type closesEarly struct {
	sound
	queue chan func()
}

func closingEarly(d sound) driver.Device {
	queue := make(chan func(), 1<<10)
	go func() {
		for do := range queue {
			do()
			time.Sleep(2 * time.Millisecond)
		}
		_ = d.Close() // nobody is left to tell
	}()
	return closesEarly{d, queue}
}

func (d closesEarly) Submit(stream driver.Handle, commands []driver.Command) {
	for i := range commands {
		var own [1]driver.Command
		own[0].Set(&commands[i])
		d.queue <- func() { d.sound.Submit(stream, own[:]) }
	}
}

func (d closesEarly) Close() error {
	close(d.queue)
	return nil
}
