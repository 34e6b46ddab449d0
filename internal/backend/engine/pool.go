package engine

import "sync"

// Pool recycles something that the vendor is slow to make, until the device is closed.
type Pool[T any] struct {
	mu          sync.Mutex
	spare, made []T
}

// Take returns a spare, or else a new one.
func (p *Pool[T]) Take(create func() (T, error)) (T, error) {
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

// Release makes an item spare.
func (p *Pool[T]) Release(item T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spare = append(p.spare, item)
}

// Made returns every item, spare or not. It is for destroying them, once nothing else uses the pool.
func (p *Pool[T]) Made() []T { return p.made }
