package accel

import (
	"sync"

	"github.com/accelkit/accelkit/accel/driver"
)

const (
	bounceBytes = 4 << 20
	bounceSlots = 2 // one is filled while the other is emptied
)

// bridge carries one stream's copies to and from another device, through host
// memory that both have pinned and a stream of its own on the far side.
type bridge struct {
	mu        sync.Mutex // one copy at a time
	near, far bridgeEnd
}

type bridgeEnd struct {
	stream *Stream
	bounce view
}

func (s *Stream) bridgeTo(c call, far *Device) (*bridge, error) {
	if s.capture != nil {
		return nil, s.dev.wrap(c, errCapturing("given a copy between devices"))
	}
	s.mu.Lock()
	b := s.bridges[far]
	s.mu.Unlock()
	if b != nil {
		return b, nil
	}

	helper, err := far.newStream(c, driver.StreamOptions{Name: "copies for " + s.name + " of " + s.dev.info.ID})
	if err != nil {
		return nil, err
	}
	views, err := allocHost(noContext, c, bounceSlots*bounceBytes, s.dev, far)
	if err != nil {
		helper.close()
		return nil, err
	}
	return s.adopt(c, &bridge{near: bridgeEnd{s, views[0]}, far: bridgeEnd{helper, views[1]}})
}

// adopt keeps a new bridge, unless another goroutine made one first, and closes those to dead devices.
func (s *Stream) adopt(c call, fresh *bridge) (*bridge, error) {
	var unwanted []*bridge
	s.mu.Lock()
	for d, b := range s.bridges {
		if d.Err() != nil {
			unwanted = append(unwanted, b)
			delete(s.bridges, d)
		}
	}
	far := fresh.far.stream.dev
	b, err := s.bridges[far], s.usableLocked()
	if b == nil && err == nil {
		if s.bridges == nil {
			s.bridges = map[*Device]*bridge{}
		}
		b, s.bridges[far] = fresh, fresh
	} else {
		unwanted = append(unwanted, fresh)
	}
	s.mu.Unlock()
	for _, old := range unwanted {
		old.close()
	}
	return b, s.dev.wrap(c, err)
}

func (b *bridge) close() {
	b.far.stream.close()
	_ = b.near.bounce.freeHost() // whole, live, and in no graph
	_ = b.far.bounce.freeHost()
}

func (b *bridge) copy(c call, dst, src *view) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := follow(c, b.far.stream, b.near.stream); err != nil {
		return err
	}
	from, to := &b.far, &b.near
	if src.dev == b.near.stream.dev {
		from, to = to, from
	}
	err := relay(c, to, from, dst, src)
	// Even after an error, what the far side was given must end before the stream goes on.
	if joinErr := follow(c, b.near.stream, b.far.stream); err == nil {
		err = joinErr
	}
	return err
}

func relay(c call, to, from *bridgeEnd, dst, src *view) (err error) {
	var emptied [bounceSlots]*Event
	for done := int64(0); done < dst.size; done += bounceBytes {
		slot, size := done/bounceBytes%bounceSlots, min(bounceBytes, dst.size-done)
		if emptied[slot] != nil {
			if err := from.stream.waitFor(c, emptied[slot]); err != nil {
				return err
			}
		}
		bounce, part := from.bounce.bytes(slot*bounceBytes, size), src.bytes(done, size)
		if _, err := from.stream.copyWithin(noContext, c, &bounce, &part, "staging", srcRole); err != nil {
			return err
		}
		if err := follow(c, to.stream, from.stream); err != nil {
			return err
		}
		bounce, part = to.bounce.bytes(slot*bounceBytes, size), dst.bytes(done, size)
		if _, err := to.stream.copyWithin(noContext, c, &part, &bounce, dstRole, "staging"); err != nil {
			return err
		}
		if emptied[slot], err = to.stream.fence(c); err != nil {
			return err
		}
	}
	return nil
}

// follow makes s wait for all that leader has been given so far.
func follow(c call, s, leader *Stream) error {
	e, err := leader.fence(c)
	if err != nil {
		return err
	}
	return s.waitFor(c, e)
}
