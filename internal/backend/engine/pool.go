package engine

import "sync"

// Pool recycles something that the vendor is slow to make, until the device is closed.
type Pool[T any] struct {
	mu        sync.Mutex
	idle, all []T
}

// Take returns an idle item, or else one from create.
func (p *Pool[T]) Take(create func() (T, error)) (T, error) {
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		item := p.idle[last]
		p.idle = p.idle[:last]
		p.mu.Unlock()
		return item, nil
	}
	p.mu.Unlock()

	item, err := create()
	if err == nil {
		p.mu.Lock()
		p.all = append(p.all, item)
		p.mu.Unlock()
	}
	return item, err
}

// Release returns an item to the pool.
func (p *Pool[T]) Release(item T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, item)
}

// All returns every item, idle or in use. It is for destroying them, once nothing else uses the pool.
func (p *Pool[T]) All() []T { return p.all }
