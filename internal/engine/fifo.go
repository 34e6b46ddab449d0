package engine

// fifo is a queue that allocates only to grow.
type fifo[T any] struct {
	items []T
	head  int
}

// waiting returns the items, oldest first.
func (q *fifo[T]) waiting() []T { return q.items[q.head:] }

func (q *fifo[T]) len() int { return len(q.items) - q.head }

func (q *fifo[T]) push(item T) {
	if len(q.items) == cap(q.items) && q.head >= q.len() {
		n := copy(q.items, q.waiting())
		clear(q.items[n:])
		q.items, q.head = q.items[:n], 0
	}
	q.items = append(q.items, item)
}

func (q *fifo[T]) pop() {
	var zero T
	q.items[q.head] = zero
	q.head++
}
