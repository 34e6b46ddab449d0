package fabric

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/collective/schedule"
	"github.com/accelkit/accelkit/internal/shm"
)

func TestMain(m *testing.M) {
	if id := os.Getenv(childID); id != "" {
		childRank(id)
	}
	goleak.VerifyTestMain(m)
}

// Each test rank has its Input at the start of its memory, and its Output at outputAt.
const (
	memoryBytes = 64 << 20
	outputAt    = memoryBytes / 2
)

func atOffset(s driver.Span) int64 { return s.Offset }

func newTestNode(t testing.TB) *Node {
	memory, file, err := shm.New("test", memoryBytes)
	require.NoError(t, err)
	n := NewNode(memory, file)
	t.Cleanup(func() {
		n.Close()
		shm.Unmap(memory)
		assert.NoError(t, file.Close())
	})
	return n
}

// onEachRank runs f for each rank at once.
func onEachRank(size int, f func(rank int) error) []error {
	errs := make([]error, size)
	var wg sync.WaitGroup
	for r := range size {
		wg.Go(func() { errs[r] = f(r) })
	}
	wg.Wait()
	return errs
}

func requireNone(t testing.TB, errs []error) {
	t.Helper()
	for r, err := range errs {
		require.NoError(t, err, "rank %d", r)
	}
}

func requireAll(t *testing.T, errs []error, code status.Code, words ...string) {
	t.Helper()
	for r, err := range errs {
		require.ErrorIs(t, err, code, "rank %d", r)
		for _, w := range words {
			require.ErrorContains(t, err, w, "rank %d", r)
		}
	}
}

func newNodes(t testing.TB, size int) (nodes []*Node, id []byte) {
	for range size {
		nodes = append(nodes, newTestNode(t))
	}
	id, err := nodes[0].NewID()
	require.NoError(t, err)
	return nodes, id
}

func newComms(t testing.TB, size int, a schedule.Algorithm) []*Comm {
	nodes, id := newNodes(t, size)
	comms := make([]*Comm, size)
	requireNone(t, onEachRank(size, func(r int) (err error) {
		comms[r], err = nodes[r].Join(t.Context(), id, r, size, a)
		return err
	}))
	return comms
}

// collective returns a command on int32s, with a Dst and a Src of so many.
func collective(kind driver.CollectiveKind, dst, src int) *driver.Command {
	return &driver.Command{
		Kind: driver.RunCollective, Site: &status.Site{File: "/src/train.go", Line: 41},
		Dst: driver.Span{Offset: outputAt, Size: 4 * int64(dst)}, Src: driver.Span{Size: 4 * int64(src)},
		Collective: driver.Collective{Kind: kind, Type: driver.Int32, Op: driver.Sum, Number: 7},
	}
}

func run(c *Comm, command *driver.Command) error {
	return c.Run(context.Background(), command, nil, atOffset)
}

func write(c *Comm, offset, n int, value func(i int) int) {
	for i := range n {
		binary.LittleEndian.PutUint32(c.node.memory[offset+4*i:], uint32(value(i)))
	}
}

func expect(c *Comm, offset, n int, value func(i int) int) error {
	for i := range n {
		if got := binary.LittleEndian.Uint32(c.node.memory[offset+4*i:]); got != uint32(value(i)) {
			return fmt.Errorf("element %d of %d is %d, not %d", i, n, got, uint32(value(i)))
		}
	}
	return nil
}

// Ranks run ahead as far as they can, so that one operation's scratch and signals meet the next's.
func TestCollectivesBackToBack(t *testing.T) {
	for _, a := range append(schedule.Algorithms(), schedule.Auto) {
		for _, size := range []int{1, 2, 5, 11} {
			t.Run(fmt.Sprint(a, "/", size), func(t *testing.T) {
				comms := newComms(t, size, a)
				requireNone(t, onEachRank(size, func(r int) error {
					for step, n := range []int{1, 3, 0, 2, 9001, 2, 2, 512, 513, 1} {
						if err := sumAndScatter(comms[r], step, n); err != nil {
							comms[r].Abort()
							return err
						}
					}
					return nil
				}))
			})
		}
	}
}

func sumAndScatter(c *Comm, step, n int) error {
	sum := func(i int) int { return c.size*(i+step) + c.size*(c.size-1)/2 }
	write(c, 0, n*c.size, func(i int) int { return i + step + c.rank })
	if err := run(c, collective(driver.AllReduce, n, n)); err != nil {
		return err
	}
	if err := expect(c, outputAt, n, sum); err != nil {
		return err
	}
	if err := run(c, collective(driver.ReduceScatter, n, n*c.size)); err != nil {
		return err
	}
	return expect(c, outputAt, n, func(i int) int { return sum(c.rank*n + i) })
}

func TestTheControlBlockKeepsToCacheLines(t *testing.T) {
	for _, size := range []uintptr{unsafe.Sizeof(rankCounters{}), unsafe.Sizeof(opRecord{}), unsafe.Sizeof(header{}), unsafe.Sizeof(rankData{}), unsafe.Sizeof(link{})} {
		assert.Zero(t, size%64, "%d bytes", size)
	}
}

func TestMessageLargerThanScratch(t *testing.T) {
	comms := newComms(t, 3, schedule.Ring)
	requireNone(t, onEachRank(3, func(r int) error { return sumAndScatter(comms[r], 0, schedule.DefaultScratch/8+5) }))
}

func TestSixtyFourRanks(t *testing.T) {
	comms := newComms(t, 64, schedule.Auto)
	requireNone(t, onEachRank(64, func(r int) error { return sumAndScatter(comms[r], 0, 600) }))
}

func transfers(list ...driver.Transfer) *driver.Command {
	c := collective(driver.Exchange, 0, 0)
	c.Collective.Transfers = list
	return c
}

func sendTo(peer, offset, n int) driver.Transfer {
	return driver.Transfer{Peer: peer, Type: driver.Int32, Buffer: driver.Span{Offset: int64(offset), Size: 4 * int64(n)}}
}

func receiveFrom(peer, offset, n int) driver.Transfer {
	t := sendTo(peer, offset, n)
	t.Receive = true
	return t
}

func TestTransfersPairUpInOrderAcrossBatches(t *testing.T) {
	comms := newComms(t, 3, schedule.Auto) // rank 2 takes no part
	write(comms[0], 0, 30, func(i int) int { return i + 1 })
	requireNone(t, onEachRank(2, func(r int) error {
		if r == 0 {
			return run(comms[0], transfers(sendTo(1, 0, 10), receiveFrom(0, outputAt, 5), sendTo(1, 0, 0), sendTo(0, 0, 5), sendTo(1, 40, 20)))
		}
		if err := run(comms[1], transfers(receiveFrom(0, outputAt, 10))); err != nil {
			return err
		}
		return run(comms[1], transfers(receiveFrom(0, 0, 0), receiveFrom(0, outputAt+40, 20)))
	}))
	assert.NoError(t, expect(comms[0], outputAt, 5, func(i int) int { return i + 1 }))
	assert.NoError(t, expect(comms[1], outputAt, 30, func(i int) int { return i + 1 }))
}

// Every rank sends several pieces to every rank, itself too, and lists them in an order of its own.
func TestExchangesAmongAll(t *testing.T) {
	const size, pieces = 5, 3
	comms := newComms(t, size, schedule.Auto)
	requireNone(t, onEachRank(size, func(r int) error {
		for step := range 20 {
			n := 7 - step/4 // so that a plan is used again, with other buffers
			write(comms[r], 4*step, size*pieces*n, func(i int) int { return step<<16 | r<<8 | i })
			if err := run(comms[r], amongAll(r, size, pieces, n, 4*step)); err != nil {
				return err
			}
			want := func(i int) int { return step<<16 | i/(pieces*n)<<8 | (r*pieces*n + i%(pieces*n)) }
			if err := expect(comms[r], outputAt, size*pieces*n, want); err != nil {
				comms[r].Abort()
				return err
			}
		}
		return nil
	}))
}

func amongAll(rank, size, pieces, n, from int) *driver.Command {
	var list []driver.Transfer
	for piece := range pieces {
		for i := range size {
			peer := (2*rank + i) % size
			at := 4 * n * (peer*pieces + piece)
			list = append(list, receiveFrom(peer, outputAt+at, n), sendTo(peer, from+at, n))
		}
	}
	return transfers(list...)
}

func BenchmarkExchange(b *testing.B) {
	for _, size := range []int{2, 8} {
		b.Run(fmt.Sprint("ranks=", size), func(b *testing.B) {
			comms := newComms(b, size, schedule.Auto)
			b.ResetTimer()
			requireNone(b, onEachRank(size, func(r int) (err error) {
				command := amongAll(r, size, 1, 2, 0)
				for i := 0; i < b.N && err == nil; i++ {
					err = run(comms[r], command)
				}
				return err
			}))
		})
	}
}

func TestSymmetricMemory(t *testing.T) {
	const size, signal, data, fetched = 3, 0, 8, 16
	comms := newComms(t, size, schedule.Auto)
	requireNone(t, onEachRank(size, func(r int) error {
		c, base, next := comms[r], 4096*(r+1), (r+1)%size
		slot, err := c.Share(t.Context(), int64(base))
		assert.NoError(t, err)
		assert.NoError(t, c.Put(next, Address{slot, data}, []byte{byte(10 + r), 0, 0, 0}))
		assert.NoError(t, c.Signal(next, Address{slot, signal}, driver.SignalAdd, 2))
		assert.NoError(t, c.WaitSignal(t.Context(), Address{slot, signal}, driver.Equal, 2))
		assert.NoError(t, expect(c, base+data, 1, func(int) int { return 10 + (r+size-1)%size }))
		assert.NoError(t, c.Get(next, c.node.memory[fetched:][:4], Address{slot, data}))
		assert.NoError(t, expect(c, fetched, 1, func(int) int { return 10 + r }))
		return c.Unshare(t.Context(), slot)
	}))
}
