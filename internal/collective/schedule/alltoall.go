package schedule

import "github.com/accelkit/accelkit/accel/driver"

// pairBytes returns how much one rank of an all-to-all sends to another.
func (b *builder) pairBytes(from, to int) int64 {
	if b.op.Kind == driver.AllToAll {
		return b.op.Count * b.element
	}
	return b.op.Counts[from*b.ranks+to] * b.element
}

// allToAllLayout says where one rank's data lies in an all-to-all, by peer.
type allToAllLayout struct {
	outgoing []Place // in this rank's Input
	incoming []Place // in this rank's Output
	remote   []Place // in the peer's Input, unless staged
}

func (b *builder) allToAllLayout() allToAllLayout {
	p := allToAllLayout{make([]Place, b.ranks), make([]Place, b.ranks), make([]Place, b.ranks)}
	var sent, received int64
	for peer := range b.ranks {
		p.outgoing[peer] = Place{Rank: b.rank, Buffer: Input, Offset: sent}
		p.incoming[peer] = Place{Rank: b.rank, Buffer: Output, Offset: received}
		sent += b.pairBytes(b.rank, peer)
		received += b.pairBytes(peer, b.rank)

		p.remote[peer] = Place{Rank: peer, Buffer: Input}
		if b.op.Kind == driver.AllToAll {
			p.remote[peer].Offset = int64(b.rank) * b.pairBytes(peer, b.rank)
		} else if !b.staged {
			for _, count := range b.op.Counts[peer*b.ranks:][:b.rank] {
				p.remote[peer].Offset += count * b.element
			}
		}
	}
	return p
}

// copyStrided adds a Copy of so many bytes, which moves one stride of them in each round.
func (b *builder) copyStrided(bytes int64, src, dst Place) {
	if bytes > 0 {
		b.operandPool = append(b.operandPool, src, dst)
		b.tasks = append(b.tasks, Task{Kind: Copy, Src: b.operandPool[:1:1], Dst: b.operandPool[1:2:2], Size: min(bytes, b.stride), Extent: bytes})
		b.operandPool = b.operandPool[2:]
	}
}

// slot returns the ith stride of a rank's scratch.
func (b *builder) slot(rank, i int) Place {
	return Place{Rank: rank, Buffer: Scratch, Offset: int64(i) * b.stride}
}

// allToAllDirect exchanges with all peers at once. Staged, it has a slot for each peer.
func (b *builder) allToAllDirect() {
	const ready, done = 1, 2
	p, peers := b.allToAllLayout(), b.peers()
	if b.staged {
		for _, peer := range peers {
			b.copyStrided(b.pairBytes(b.rank, peer), p.outgoing[peer], b.slot(b.rank, peer))
			p.remote[peer] = b.slot(peer, b.rank)
		}
	}
	b.postAndWait(ready, peers, nil)
	b.copyStrided(b.pairBytes(b.rank, b.rank), p.outgoing[b.rank], p.incoming[b.rank])
	for _, peer := range peers {
		b.wait(ready, peer)
		b.copyStrided(b.pairBytes(peer, b.rank), p.remote[peer], p.incoming[peer])
	}
	b.finalWait(done, peers, peers)
}

// allToAllPairwise has each rank exchange with one peer at a time. Staged, it has one slot.
func (b *builder) allToAllPairwise() {
	p := b.allToAllLayout()
	b.copyStrided(b.pairBytes(b.rank, b.rank), p.outgoing[b.rank], p.incoming[b.rank])
	for step := 1; step < b.ranks; step++ {
		to, from := (b.rank+step)%b.ranks, (b.rank+b.ranks-step)%b.ranks
		ready, done := 2*step-1, 2*step
		if b.staged {
			b.copyStrided(b.pairBytes(b.rank, to), p.outgoing[to], b.slot(b.rank, 0))
			p.remote[from] = b.slot(from, 0)
		}
		b.post(ready)
		b.wait(ready, from)
		b.copyStrided(b.pairBytes(from, b.rank), p.remote[from], p.incoming[from])
		b.post(done)
		b.wait(done, to)
	}
}
