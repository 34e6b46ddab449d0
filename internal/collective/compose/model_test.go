package compose_test

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/kernel"
	"github.com/accelkit/accelkit/internal/collective/compose"
)

const (
	width         = 4 // the model's elements are int32
	combineKernel = driver.Handle(99)
	undefined     = int32(-12345)
)

// bare describes a device that runs kernels, and of the collectives only Exchange.
func bare() *driver.Info {
	return &driver.Info{
		Features: []driver.Feature{driver.FeatureKernels, driver.FeatureFloat64, driver.FeatureCollectives},
		Limits:   driver.Limits{GroupThreads: 64, GroupSize: kernel.Dim{X: 64, Y: 1, Z: 1}, Groups: kernel.Dim{X: 8, Y: 1, Z: 1}},
	}
}

// rank is a model of one device: its memory, and the commands that it has yet to run.
type rank struct {
	compose.Composer
	memory   [][]byte // by handle, from 1
	commands []driver.Command
}

func newRanks(size int, scratchBytes int64) []*rank {
	ranks := make([]*rank, size)
	for i := range ranks {
		r := &rank{Composer: compose.Composer{Info: bare(), Rank: i, Size: size,
			Kernels: map[driver.Type]driver.Handle{driver.Int32: combineKernel}}}
		r.Scratch = r.alloc(slices.Repeat([]int32{undefined}, int(scratchBytes/width)))
		ranks[i] = r
	}
	return ranks
}

// alloc returns a span that does not start its allocation, so that a lost offset shows.
func (r *rank) alloc(values []int32) driver.Span {
	const offset = 8
	r.memory = append(r.memory, make([]byte, offset+len(values)*width))
	s := driver.Span{Memory: driver.Handle(len(r.memory)), Offset: offset, Size: int64(len(values) * width)}
	r.write(s, values)
	return s
}

func (r *rank) bytes(s driver.Span) []byte {
	if s.Size == 0 {
		return nil
	}
	return slices.Clip(r.memory[s.Memory-1])[s.Offset : s.Offset+s.Size]
}

func (r *rank) write(s driver.Span, values []int32) {
	for i, v := range values {
		binary.LittleEndian.PutUint32(r.bytes(s)[i*width:], uint32(v))
	}
}

func (r *rank) read(s driver.Span) (values []int32) {
	for b := range slices.Chunk(r.bytes(s), width) {
		values = append(values, int32(binary.LittleEndian.Uint32(b)))
	}
	return values
}

func overlap(a, b driver.Span) bool {
	return a.Memory == b.Memory && max(a.Offset, b.Offset) < min(a.Offset+a.Size, b.Offset+b.Size)
}

// run runs every rank's commands to their end. A send waits for its receive, as a
// vendor's may, so commands that need buffering deadlock and fail the test.
func run(t *testing.T, ranks []*rank) {
	t.Helper()
	for _, r := range ranks {
		for _, c := range r.commands {
			checkExchange(t, c.Collective.Transfers)
		}
	}
	for progress := true; progress; {
		progress = false
		for _, r := range ranks {
			progress = r.step(t, ranks) || progress
		}
	}
	for _, r := range ranks {
		require.Empty(t, r.commands, "rank %d is deadlocked", r.Rank)
	}
}

func checkExchange(t *testing.T, transfers []driver.Transfer) {
	t.Helper()
	for i, a := range transfers {
		for _, b := range transfers[:i] {
			require.False(t, (a.Receive || b.Receive) && overlap(a.Buffer, b.Buffer), "%+v overlaps %+v", a, b)
		}
	}
}

// step runs a command or delivers one transfer, and reports whether it could.
func (r *rank) step(t *testing.T, ranks []*rank) bool {
	if len(r.commands) == 0 {
		return false
	}
	switch c := &r.commands[0]; c.Kind {
	case driver.Fill:
		require.Zero(t, c.Value.Bits)
		clear(r.bytes(c.Dst))
	case driver.Copy:
		require.True(t, c.Dst.Size > 0 && c.Dst.Size == c.Src.Size && !overlap(c.Dst, c.Src), "%+v from %+v", c.Dst, c.Src)
		copy(r.bytes(c.Dst), r.bytes(c.Src))
	case driver.RunKernel:
		r.combine(t, &c.Launch)
	default:
		require.Equal(t, driver.Exchange, c.Collective.Kind)
		if len(c.Collective.Transfers) > 0 {
			return r.send(t, ranks)
		}
	}
	r.commands = r.commands[1:]
	return true
}

// send delivers one of the current exchange's sends, if its peer is ready to receive it.
func (r *rank) send(t *testing.T, ranks []*rank) bool {
	mine := &r.commands[0].Collective.Transfers
	for _, out := range *mine {
		peer := ranks[out.Peer]
		if out.Receive || len(peer.commands) == 0 {
			continue
		}
		theirs := &peer.commands[0].Collective.Transfers
		i := slices.IndexFunc(*theirs, func(in driver.Transfer) bool { return in.Receive && in.Peer == r.Rank })
		if i < 0 {
			continue
		}
		in := (*theirs)[i]
		require.Equal(t, out.Type, in.Type)
		require.Equal(t, out.Buffer.Size, in.Buffer.Size, "from rank %d to rank %d", r.Rank, peer.Rank)
		copy(peer.bytes(in.Buffer), r.bytes(out.Buffer))
		*theirs = slices.Delete(*theirs, i, i+1)
		j := slices.Index(*mine, out)
		*mine = slices.Delete(*mine, j, j+1)
		return true
	}
	return false
}

// combine does what the kernel of compose.Source does.
func (r *rank) combine(t *testing.T, l *driver.Launch) {
	require.Equal(t, combineKernel, l.Kernel)
	require.True(t, l.Groups.X >= 1 && l.Groups.X <= r.Info.Limits.Groups.X, "%d groups", l.Groups.X)
	require.LessOrEqual(t, l.GroupSize.X, r.Info.Limits.GroupThreads)
	op, divisor, dst, src := driver.Op(l.Args[0].Value.Bits), int32(l.Args[1].Value.Bits), l.Args[2].Buffer, l.Args[3].Buffer
	r.write(dst, reduce(op, divisor, slices.Collect(slices.Chunk(r.read(src), int(dst.Size/width)))))
}

// reduce combines rows element by element, and divides the results.
func reduce(op driver.Op, divisor int32, rows [][]int32) []int32 {
	result := slices.Clone(rows[0])
	for i := range result {
		for _, row := range rows[1:] {
			switch op {
			case driver.Prod:
				result[i] *= row[i]
			case driver.Min:
				result[i] = min(result[i], row[i])
			case driver.Max:
				result[i] = max(result[i], row[i])
			default:
				result[i] += row[i]
			}
		}
		result[i] /= divisor
	}
	return result
}
