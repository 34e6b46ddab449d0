package verify

import (
	"cmp"
	"math"
)

// termID names an expression over the inputs. Equal expressions have equal IDs.
type termID int32

// unwritten is memory that nothing has written, and whatever is computed from it.
const unwritten termID = 0

// term is an input buffer, the sum of two terms, or a term divided by the number
// of ranks. It is a function of an offset, so one term describes a whole range.
// "Sum" stands for any reduction: all are commutative, and none is associative.
type term struct {
	kind        termKind
	left, right termID // an input has its buffer's index in left
	// skew is how far the right operand's offset is ahead of the left's.
	skew int64
}

type termKind uint8

const (
	inputTerm termKind = iota + 1
	sumTerm
	quotientTerm
)

// value says that the byte at x is the term at offset x+shift.
type value struct {
	term  termID
	shift int64
}

// shifted returns the value of the same bytes when they are at x-by and not at x.
func (v value) shifted(by int64) value {
	if v.term != unwritten {
		v.shift += by
	}
	return v
}

// algebra builds and interns terms.
type algebra struct {
	terms []term
	// weights counts the inputs in each term, up to a ceiling.
	weights []int32
	ids     map[term]termID
	budget  *budget
}

func newAlgebra(b *budget) *algebra {
	return &algebra{terms: []term{{}}, weights: []int32{0}, ids: map[term]termID{}, budget: b}
}

func (a *algebra) intern(t term, weight int32) termID {
	id, ok := a.ids[t]
	if !ok {
		id = termID(len(a.terms))
		a.ids[t] = id
		a.terms, a.weights = append(a.terms, t), append(a.weights, min(weight, math.MaxInt32/2))
		a.budget.kept += 3 // with its entry in the map
	}
	return id
}

func (a *algebra) input(buffer int) termID {
	return a.intern(term{kind: inputTerm, left: termID(buffer)}, 1)
}

func (a *algebra) add(x, y value) value {
	if x.term == unwritten || y.term == unwritten {
		return value{}
	}
	if cmp.Or(cmp.Compare(x.term, y.term), cmp.Compare(x.shift, y.shift)) > 0 {
		x, y = y, x
	}
	return value{a.intern(term{sumTerm, x.term, y.term, y.shift - x.shift}, a.weights[x.term]+a.weights[y.term]), x.shift}
}

func (a *algebra) divide(x value) value {
	if x.term != unwritten {
		x.term = a.intern(term{kind: quotientTerm, left: x.term}, a.weights[x.term])
	}
	return x
}

// addend is one input in a sum.
type addend struct {
	buffer  int
	shift   int64
	divided bool
}

// addends lists the inputs of a value from left to right, up to a limit.
func (a *algebra) addends(v value, limit int) []addend {
	type pending struct {
		value
		divided bool
	}
	var found []addend
	for stack := []pending{{value: v}}; len(stack) > 0 && len(found) < limit; a.budget.visits++ {
		top := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		switch t := a.terms[top.term]; t.kind {
		case inputTerm:
			found = append(found, addend{int(t.left), top.shift, top.divided})
		case sumTerm:
			stack = append(stack, pending{value{t.right, top.shift + t.skew}, top.divided}, pending{value{t.left, top.shift}, top.divided})
		case quotientTerm:
			stack = append(stack, pending{value{t.left, top.shift}, true})
		}
	}
	return found
}
