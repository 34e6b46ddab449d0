package trace

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// maxPrefixes bounds a track's cache of JSON prefixes, for a program that keeps making
// kernels with new names.
const maxPrefixes = 1024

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

// Track is a stream's row in the timeline. Each command is a slice, Perfetto's word for
// an interval on a track. Calls that add to it must not overlap.
type Track struct {
	device   *Device
	id       int64
	end      int64 // of the latest slice
	text     []byte
	prefixes map[prefixKey][]byte
}

// prefixKey is the fields of a slice that are the same each time a line of the program
// runs. Their JSON is cached.
type prefixKey struct {
	name string
	site *status.Site
}

// Track adds a stream.
func (d *Device) Track(name string) *Track {
	t := &Track{device: d, id: d.lastID.Add(1), prefixes: map[prefixKey][]byte{}}
	d.add(fmt.Appendf(nil, ",\n"+`{"ph":"M","pid":%d,"tid":%d,"name":"thread_name","args":{"name":%s}}`, d.id, t.id, quote(name)))
	return t
}

// Flow is the id of the arrows that start at one command, which Perfetto calls a flow. 0 is none.
type Flow uint64

// Flow returns the id of the arrows that start at the track's command numbered seq.
func (t *Track) Flow(seq uint64) Flow { return Flow(uint64(t.id)<<40 ^ seq) }

// SameFile reports whether an arrow can join two tracks.
func (t *Track) SameFile(other *Track) bool { return t.device.File == other.device.File }

// FlushIfFull flushes the file if its backlog is large. Whoever queues commands calls
// it, and so cannot outrun the disk; whoever reports their ends never has to wait.
func (t *Track) FlushIfFull() error {
	if !t.device.full.Load() {
		return nil
	}
	return t.device.Flush()
}

// Command is what a slice says of a command. Zero fields are left out.
type Command struct {
	Name string
	Site *status.Site
	// Number is a collective's number on its communicator.
	Bytes, Threads, Number int64
	// Out is set for an event that others may wait for.
	Out Flow
}

// Ran adds a command that succeeded.
func (t *Track) Ran(c *Command, ran driver.Interval) {
	// Slices that overlap cannot share a row, and a vendor's times are rounded.
	start := max(t.device.since(ran.Start), t.end)
	t.end = max(t.device.since(ran.End), start)
	b := t.appendTimes(t.begin(c), start, t.end)
	if c.Out != 0 {
		b = appendFlow(b, c.Out, `","flow_out":true`)
	}
	t.finish(b)
}

// Resumed draws an arrow from an event to the end of the wait that Ran was last
// given. Perfetto points arrows at the starts of slices, so this is one of its own.
func (t *Track) Resumed(site *status.Site, from Flow, eventEnd int64) {
	at := max(t.end, t.device.since(eventEnd)+1) // two devices' clocks agree only roughly
	t.finish(appendFlow(t.appendTimes(t.begin(&Command{Name: "resume", Site: site}), at, at), from, `","flow_in":true`))
}

// Stopped adds, at the present time, a command that failed or did not finish, and why.
func (t *Track) Stopped(c *Command, why string) {
	at := max(t.device.since(time.Now().UnixNano()), t.end)
	t.finish(t.appendTimes(append(append(t.begin(c), `,"error":`...), quote(why)...), at, at))
}

// begin returns a slice's text up to the end of its arguments.
func (t *Track) begin(c *Command) []byte {
	prefix, known := t.prefixes[prefixKey{c.Name, c.Site}]
	if !known {
		site := ""
		if c.Site != nil && c.Site.File != "" {
			site = fmt.Sprintf("%s:%d", c.Site.File, c.Site.Line)
		}
		prefix = fmt.Appendf(nil, ",\n"+`{"ph":"X","pid":%d,"tid":%d,"name":%s,"args":{"site":%s`, t.device.id, t.id, quote(c.Name), quote(site))
		if len(t.prefixes) == maxPrefixes {
			clear(t.prefixes)
		}
		t.prefixes[prefixKey{c.Name, c.Site}] = prefix
	}
	t.text = append(t.text[:0], prefix...)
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

func appendFlow(b []byte, a Flow, direction string) []byte {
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
	quoted, _ := json.Marshal(text) // a string cannot fail to marshal
	return quoted
}
