package engine

import (
	"sync"
	"sync/atomic"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/driver/cgen"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/handle"
)

// record is where the Go kernels of one stream describe a fault. It is host
// memory, which outlives the fault, wherever a device can write to that.
type record struct {
	Region
	// host is the record's own bytes, or a copy of them if it is in device memory.
	host []byte
}

func (r *record) mirrored() bool { return r.Memory.Host == nil }

// fetch queues the update of a copy.
func (r *record) fetch(q Queue) error {
	if !r.mirrored() {
		return nil
	}
	return q.CopyToHost(r.host, r.Region)
}

var errFaulted = status.Errorf(status.KernelFault, "a kernel faulted, and its account of it is damaged")

// fault returns the launch that faulted on this stream and how, or a nil error.
func (s *stream) fault() (seq uint64, err error) {
	if _, faulted := cgen.Faulted(s.record.host); !faulted {
		return 0, nil
	}
	if s.record.mirrored() {
		_ = s.dev.runOnService(s.record.fetch) // a later copy may have been half done
	}
	seq, _ = cgen.Faulted(s.record.host)
	for _, m := range handle.All[*module](&s.dev.objects) {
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
	// device is nil if kernels write to host itself.
	host, device *Memory
	earlier      *batch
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
	d, size := p.dev, recordsPerBatch*cgen.RecordSize
	if d.vendor.SeparateRecords {
		size = cgen.RecordSize
	}
	host, err := d.context.AllocHost(size)
	if err != nil {
		return err
	}
	clear(host.Host)
	batch, written := &batch{host: host, earlier: p.batches.Load()}, host
	if host.Handle == 0 {
		if written, err = d.alloc(host.Size); err == nil {
			batch.device = written
			err = d.runOnService(func(q Queue) error { return q.Fill(written.Whole(), driver.Scalar{Type: driver.Uint8}) })
		}
	}
	p.batches.Store(batch)
	if err != nil {
		return err
	}
	for offset := int64(0); offset < host.Size; offset += cgen.RecordSize {
		p.spare = append(p.spare, &record{written.Whole().Part(offset, cgen.RecordSize), host.Host[offset:][:cgen.RecordSize]})
	}
	return nil
}

// faulted reports whether any stream has a record. Not every vendor fails a
// launch that faults, and only a module's first fault is written down, so no
// stream's work is known to be good unless all records are empty.
func (p *recordPool) faulted() bool {
	for batch := p.batches.Load(); batch != nil; batch = batch.earlier {
		for offset := 0; offset < len(batch.host.Host); offset += cgen.RecordSize {
			if _, faulted := cgen.Faulted(batch.host.Host[offset:]); faulted {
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
	for batch := p.batches.Load(); batch != nil; batch = batch.earlier {
		_ = p.dev.context.FreeHost(batch.host)
		if batch.device != nil {
			_ = p.dev.context.Free(batch.device)
		}
	}
}
