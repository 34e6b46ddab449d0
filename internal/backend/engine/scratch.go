package engine

import "sync"

// scratch is device memory for the engine's own use. It is freed only with the
// device, since a free waits for every stream.
type scratch struct {
	mu     sync.Mutex
	blocks []*Memory // the largest last
}

// atLeast returns size bytes. It keeps the blocks that it outgrows, since queued work may use them.
func (s *scratch) atLeast(d *device, size int64) (Region, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.blocks) == 0 || size > s.blocks[len(s.blocks)-1].Size {
		m, err := d.alloc(2 * size)
		if err != nil {
			return Region{}, err
		}
		s.blocks = append(s.blocks, m)
	}
	return Region{Memory: s.blocks[len(s.blocks)-1], Size: size}, nil
}

func (s *scratch) close(c Context) {
	for _, m := range s.blocks {
		_ = c.Free(m)
	}
}
