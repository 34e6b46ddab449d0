package trace

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// maxOpenings bounds a track's cache, for a program that keeps making kernels with new names.
const maxOpenings = 1024

// Device is a device's group of tracks.
type Device struct {
	*File
	id int64
}

// Device adds a device. One that is opened twice appears twice.
func (f *File) Device(name string) *Device {
	d := &Device{File: f, id: f.lastID.Add(1)}
	f.add(fmt.Appendf(nil, ",\n"+`{"ph":"M","pid":%d,"name":"process_name","args":{"name":%s}}`, d.id, quote(name)))
	return d
}

// Failed marks the present moment with the device's failure.
func (d *Device) Failed(err error) {
	d.add(fmt.Appendf(nil, ",\n"+`{"ph":"i","s":"p","pid":%d,"name":%s,"ts":%s,"args":{"error":%s}}`,
		d.id, quote(status.Of(err).Error()), appendMicros(nil, d.since(time.Now().UnixNano())), quote(err.Error())))
}

// Track is a stream's row. Calls that add to it must not overlap.
type Track struct {
	device   *Device
	id       int64
	end      int64 // of the latest slice
	text     []byte
	openings map[origin][]byte
}

// origin is the part of a slice that a line of the program gives every time.
type origin struct {
	name string
	site *status.Site
}

// Track adds a stream.
func (d *Device) Track(name string) *Track {
	t := &Track{device: d, id: d.lastID.Add(1), openings: map[origin][]byte{}}
	d.add(fmt.Appendf(nil, ",\n"+`{"ph":"M","pid":%d,"tid":%d,"name":"thread_name","args":{"name":%s}}`, d.id, t.id, quote(name)))
	return t
}

// Arrow names the arrows that leave one command. 0 is none.
type Arrow uint64

// Arrow returns the name of the arrows that leave the track's command numbered seq.
func (t *Track) Arrow(seq uint64) Arrow { return Arrow(uint64(t.id)<<40 ^ seq) }

// SameFile reports whether an arrow can join two tracks.
func (t *Track) SameFile(other *Track) bool { return t.device.File == other.device.File }

// Relieve flushes the file if much is waiting. Whoever queues commands calls it, and
// so cannot outrun the disk; whoever reports their ends never has to wait.
func (t *Track) Relieve() error {
	if !t.device.full.Load() {
		return nil
	}
	return t.device.Flush()
}

// Command is what a slice says of a command. Zero fields are left out.
type Command struct {
	Name string
	Site *status.Site
	// Number is a collective's place among its communicator's.
	Bytes, Threads, Number int64
	// Out is set for an event that others may wait for.
	Out Arrow
}

// Ran adds a command that ended well.
func (t *Track) Ran(c *Command, ran driver.Interval) {
	// Slices that overlap cannot share a row, and a vendor's times are rounded.
	start := max(t.device.since(ran.Start), t.end)
	t.end = max(t.device.since(ran.End), start)
	b := t.appendTimes(t.begin(c), start, t.end)
	if c.Out != 0 {
		b = appendArrow(b, c.Out, `","flow_out":true`)
	}
	t.finish(b)
}

// Resumed draws an arrow from an event to the end of the wait that Ran was last
// given. Perfetto points arrows at the starts of slices, so this is one of its own.
func (t *Track) Resumed(site *status.Site, from Arrow, eventEnd int64) {
	at := max(t.end, t.device.since(eventEnd)+1) // two devices' clocks agree only roughly
	t.finish(appendArrow(t.appendTimes(t.begin(&Command{Name: "resume", Site: site}), at, at), from, `","flow_in":true`))
}

// Stopped marks the present moment with a command that did not end well, and why.
func (t *Track) Stopped(c *Command, why string) {
	at := max(t.device.since(time.Now().UnixNano()), t.end)
	t.finish(t.appendTimes(append(append(t.begin(c), `,"error":`...), quote(why)...), at, at))
}

// begin returns a slice's text up to the end of its arguments.
func (t *Track) begin(c *Command) []byte {
	opening, known := t.openings[origin{c.Name, c.Site}]
	if !known {
		site := ""
		if c.Site != nil && c.Site.File != "" {
			site = fmt.Sprintf("%s:%d", c.Site.File, c.Site.Line)
		}
		opening = fmt.Appendf(nil, ",\n"+`{"ph":"X","pid":%d,"tid":%d,"name":%s,"args":{"site":%s`, t.device.id, t.id, quote(c.Name), quote(site))
		if len(t.openings) == maxOpenings {
			clear(t.openings)
		}
		t.openings[origin{c.Name, c.Site}] = opening
	}
	t.text = append(t.text[:0], opening...)
	b := appendCount(t.text, `,"bytes":`, c.Bytes)
	b = appendCount(b, `,"threads":`, c.Threads)
	return appendCount(b, `,"number":`, c.Number)
}

func (t *Track) appendTimes(b []byte, start, end int64) []byte {
	b = appendMicros(append(b, `},"ts":`...), start)
	return appendMicros(append(b, `,"dur":`...), end-start)
}

func (t *Track) finish(b []byte) {
	b = append(b, '}')
	t.device.add(b)
	t.text = b
}

func appendArrow(b []byte, a Arrow, direction string) []byte {
	return append(strconv.AppendUint(append(b, `,"bind_id":"0x`...), uint64(a), 16), direction...)
}

func appendCount(b []byte, key string, n int64) []byte {
	if n == 0 {
		return b
	}
	return strconv.AppendInt(append(b, key...), n, 10)
}

func appendMicros(b []byte, nanos int64) []byte {
	fraction := nanos % 1000
	return append(strconv.AppendInt(b, nanos/1000, 10), '.', byte('0'+fraction/100), byte('0'+fraction/10%10), byte('0'+fraction%10))
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // a string always can be
	return quoted
}
