package engine

import "sync"

// pool recycles something that the vendor is slow to make, until the device is closed.
type pool[T any] struct {
	mu          sync.Mutex
	spare, made []T
}

// take returns a spare, or else a new one.
func (p *pool[T]) take(create func() (T, error)) (T, error) {
	p.mu.Lock()
	if last := len(p.spare) - 1; last >= 0 {
		item := p.spare[last]
		p.spare = p.spare[:last]
		p.mu.Unlock()
		return item, nil
	}
	p.mu.Unlock()

	item, err := create()
	if err == nil {
		p.mu.Lock()
		p.made = append(p.made, item)
		p.mu.Unlock()
	}
	return item, err
}

func (p *pool[T]) release(item T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spare = append(p.spare, item)
}
