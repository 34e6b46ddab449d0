// Package fifo provides a queue on a ring buffer, which allocates only when it grows.
package fifo

// Queue is first in, first out. The zero Queue is empty. It is not safe for concurrent use.
type Queue[T any] struct {
	items   []T // a ring whose length is 0 or a power of two
	head, n int
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return q.n }

// At returns the item that is i places from the front. The pointer is good until the next Push or Pop.
func (q *Queue[T]) At(i int) *T { return &q.items[(q.head+i)&(len(q.items)-1)] }

// Push adds an item at the back.
func (q *Queue[T]) Push(item T) {
	if q.n == len(q.items) {
		grown := make([]T, max(8, 2*q.n))
		moved := copy(grown, q.items[q.head:])
		copy(grown[moved:], q.items[:q.head])
		q.items, q.head = grown, 0
	}
	*q.At(q.n) = item
	q.n++
}

// Pop removes the item at the front, which must exist.
func (q *Queue[T]) Pop() T {
	var zero T
	front := q.At(0)
	item := *front
	*front = zero
	q.head++
	q.head &= len(q.items) - 1
	q.n--
	return item
}
