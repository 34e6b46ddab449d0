package engine

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/driver/cgen"
	"github.com/accelkit/accelkit/accel/status"
)

// record is where the Go kernels of one stream describe a fault. It is host
// memory, which outlives the fault, wherever a device can write to that.
type record struct {
	address uintptr
	host    []byte
	// mirror is set if the record is in device memory and host is only a copy.
	mirror *Calls
}

// fetch queues the update of a copy.
func (r *record) fetch(stream uintptr) error {
	if r.mirror == nil {
		return nil
	}
	return r.mirror.Do(r.mirror.CopyToHost, pointerTo(r.host), r.address, cgen.RecordSize, stream)
}

var errFaulted = status.Errorf(status.KernelFault, "a kernel faulted, and its account of it is damaged")

// fault returns the launch that faulted on this stream and how, or a nil error.
func (s *stream) fault() (seq uint64, err error) {
	if _, faulted := cgen.Faulted(s.record.host); !faulted {
		return 0, nil
	}
	if s.record.mirror != nil && s.record.fetch(s.dev.service) == nil {
		_ = s.dev.events.pass(s.dev.service) // a later copy may have been half done
	}
	seq, _ = cgen.Faulted(s.record.host)
	for _, m := range all[*module](s.dev) {
		if m.program == nil {
			continue
		}
		if fault := m.program.Fault(s.record.host); fault != nil {
			return seq, fault
		}
	}
	return seq, errFaulted
}

// recordPool makes records in batches, since pinning memory is slow.
// A fault ends the device, so a record that is used again is still zero.
type recordPool struct {
	dev *device

	mu      sync.Mutex
	spare   []*record
	batches atomic.Pointer[batch] // the latest
}

// batch is several records, end to end.
type batch struct {
	record
	earlier *batch
}

const recordsPerBatch = 16

func (p *recordPool) take() (*record, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.spare) == 0 {
		if err := p.grow(); err != nil {
			return nil, err
		}
	}
	r := p.spare[len(p.spare)-1]
	p.spare = p.spare[:len(p.spare)-1]
	return r, nil
}

func (p *recordPool) grow() error {
	const size = recordsPerBatch * cgen.RecordSize
	d, c := p.dev, p.dev.calls
	host, err := c.hostAlloc(size)
	if err != nil {
		return err
	}
	clear(host)
	batch := &batch{record{host: host}, p.batches.Load()}
	if d.info.Has(driver.FeatureHostAccess) {
		err = c.Try(c.HostAddress, uintptr(unsafe.Pointer(&batch.address)), pointerTo(host), 0)
	} else if batch.address, err = d.alloc(size); err == nil {
		batch.mirror = c
		if err = c.Do(c.Set8, batch.address, 0, size, d.service); err == nil {
			err = d.events.pass(d.service)
		}
	}
	p.batches.Store(batch)
	if err != nil {
		return err
	}
	for offset := 0; offset < size; offset += cgen.RecordSize {
		p.spare = append(p.spare, &record{batch.address + uintptr(offset), host[offset:][:cgen.RecordSize], batch.mirror})
	}
	return nil
}

// faulted reports whether any stream has a record. Not every vendor fails a
// launch that faults, and only a module's first fault is written down, so no
// stream's work is known to be good unless all records are empty.
func (p *recordPool) faulted() bool {
	for batch := p.batches.Load(); batch != nil; batch = batch.earlier {
		for offset := 0; offset < len(batch.host); offset += cgen.RecordSize {
			if _, faulted := cgen.Faulted(batch.host[offset:]); faulted {
				return true
			}
		}
	}
	return false
}

func (p *recordPool) release(r *record) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spare = append(p.spare, r)
}

func (p *recordPool) close() {
	c := p.dev.calls
	for batch := p.batches.Load(); batch != nil; batch = batch.earlier {
		c.HostFree.Fast(pointerTo(batch.host))
		if batch.mirror != nil {
			c.Free.Fast(batch.address)
		}
	}
}
