package plugin

import (
	"time"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/plugin/wire"
)

// leastPatience keeps a short stall key from condemning a plugin that a busy machine has starved.
const leastPatience = 5 * time.Second

func (d *remoteDevice) Submit(stream driver.Handle, commands []driver.Command) {
	d.check(d.rings.Out.WriteAbout(uint64(stream), func(b []byte) []byte {
		for i := range commands {
			b = d.encoder.AppendCommand(b, stream, &commands[i])
		}
		return b
	}))
}

func (d *remoteDevice) Notify(n driver.Notice) {
	// The other notices matter only to later commands, which will wake the plugin themselves.
	urgent := n.Kind == driver.Resume || n.Kind == driver.Abandon
	d.check(d.rings.Out.Write(urgent, func(b []byte) []byte { return wire.AppendNotice(b, n) }))
}

func (d *remoteDevice) Poll() { d.check(d.rings.In.TryRead(d.consume)) }

func (d *remoteDevice) Watch() {
	d.rings.In.Watch(1)
	d.check(d.rings.In.Read(d.consume))
}

func (d *remoteDevice) Unwatch() { d.rings.In.Watch(-1) }

// Progress implements wire.Reports.
func (d *remoteDevice) Progress(stream driver.Handle) driver.Progress {
	known, _ := d.streams.Load(stream)
	p, _ := known.(driver.Progress)
	return p
}

// Lost implements wire.Reports.
func (d *remoteDevice) Lost(err error) {
	if !d.over.Swap(true) {
		d.lost(err)
	}
}

func (d *remoteDevice) check(err error) {
	if err != nil && !d.over.Load() {
		d.Lost(status.Errorf(status.DeviceLost, "the plugin wrote nonsense: %w", err))
	}
}

// follow watches the plugin until it is closed. One goroutine sleeps on the
// ring, so that waiters need only channels.
func (d *remoteDevice) follow(patience time.Duration) {
	go func() {
		for !d.over.Load() && d.rings.In.Wait(false, pulseTime) {
			d.check(d.rings.In.Read(d.consume))
		}
	}()
	go d.watchOver(max(patience, leastPatience))
}

// watchOver reports a plugin that dies or freezes. It counts ticks and not the
// clock, so that a machine that was suspended has lost nothing when it resumes.
func (d *remoteDevice) watchOver(patience time.Duration) {
	const tick = pulseTime * 5 / 4
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var pulse uint64
	for silence := time.Duration(0); silence < patience; {
		select {
		case <-d.closed:
			return
		case <-d.conn.process.exited:
			d.check(d.rings.In.Read(d.consume)) // what did end, ended
			if !d.over.Load() {
				d.Lost(d.conn.gone("the plugin", nil))
			}
			return
		case <-ticker.C:
			silence += tick
			if now := d.rings.Out.Pulse(); now != pulse {
				pulse, silence = now, 0
			}
		}
	}
	d.Lost(status.Errorf(status.DeviceLost, "the plugin is frozen: it showed no sign of life for %v", patience))
}
