package strict

// list is a doubly linked list, oldest first. Unlike container/list it allocates nothing, since its
// links are fields of the values.
type list[T any] struct{ first, last *link[T] }

type link[T any] struct {
	value          T
	previous, next *link[T]
}

func (l *list[T]) push(n *link[T], value T) {
	*n = link[T]{value: value, previous: l.last}
	if l.last == nil {
		l.first = n
	} else {
		l.last.next = n
	}
	l.last = n
}

func (l *list[T]) remove(n *link[T]) {
	if n.previous == nil {
		l.first = n.next
	} else {
		n.previous.next = n.next
	}
	if n.next == nil {
		l.last = n.previous
	} else {
		n.next.previous = n.previous
	}
	*n = link[T]{}
}
