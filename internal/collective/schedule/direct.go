package schedule

import (
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/ranks"
)

// This file has special cases of Direct. Each saves a wait or a pass over memory, compared with the
// general schedules: a hierarchy of one level, and a star-shaped tree.

// workerBytes is the least data for which it pays to have one more rank reduce, since each such worker
// waits for all its peers.
const workerBytes = 16 << 10

// reduceInOnePass is AllReduce or Reduce on the users' buffers. Each worker
// combines one part of every Input and writes it straight to the Outputs, so each
// byte is read once and written once.
func (b *builder) reduceInOnePass() {
	const arrived, done = 1, 2
	if b.total == 0 {
		return
	}
	workers := ranks.All(int(min(ceilDiv(b.total, workerBytes), int64(b.ranks))))
	others := slices.DeleteFunc(slices.Clone(workers), func(r int) bool { return r == b.rank })
	b.postAndWait(arrived, others, nil)
	if b.rank < len(workers) {
		dst := []Place{bufferOf(b.op.Root, Output)}
		if b.op.Kind == driver.AllReduce {
			dst = placesOf(append([]int{b.rank}, b.peers()...), Output)
		}
		b.wait(arrived, b.peers()...)
		b.move(b.part(b.rank, b.rank+1, len(workers)), placesOf(ranks.All(b.ranks), Input), dst, true)
		b.post(done)
	}
	b.wait(done, others...)
}

// allReduceOneShot has every rank combine everything, in the same order.
func (b *builder) allReduceOneShot() {
	const staged = 1
	b.copy(0, b.ranks, b.own(Input), b.own(Scratch))
	b.post(staged)
	b.wait(staged, b.peers()...)
	b.move(b.pieces(0, b.ranks), placesOf(ranks.All(b.ranks), Scratch), []Place{b.own(Output)}, true)
}

// gatherByPush has the ranks write to the root side by side.
func (b *builder) gatherByPush() {
	const arrived, done = 1, 2
	root, at := b.op.Root, b.tree.position[b.rank]
	if b.rank == root {
		b.post(arrived)
		b.copy(at, at+1, b.own(Input), b.own(Output))
		b.wait(done, b.peers()...)
		return
	}
	b.wait(arrived, root)
	b.copy(at, at+1, b.own(Input), bufferOf(root, Output))
	b.post(done)
}

func placesOf(owners []int, buffer Buffer) []Place {
	places := make([]Place, len(owners))
	for i, rank := range owners {
		places[i] = bufferOf(rank, buffer)
	}
	return places
}
