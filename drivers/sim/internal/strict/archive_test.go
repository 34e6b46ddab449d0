package strict

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
)

// Long random programs make small accesses to two pages, on streams that come and go and that wait for
// old events. Each access is judged by comparing it with every earlier one.
func TestLongProgramsAgreeWithTheDefinition(t *testing.T) {
	type clock map[driver.Handle]uint64
	type event struct {
		driver.Event
		after clock
	}
	type access struct {
		driver.Event
		kind Kind
	}
	merge := func(into, from clock) {
		for h, seq := range from {
			into[h] = max(into[h], seq)
		}
	}
	whole := driver.Span{Memory: buffer, Size: 2 * pageBytes}
	random := rand.New(rand.NewPCG(9, 10))
	verdicts, archived, logged := map[bool]int{}, 0, 0
	for range 40 {
		tracker := NewTracker()
		tracker.AddMemory(buffer, whole.Size, true)
		streams, clocks, seen, handles := make([]*Stream, 5), map[*Stream]clock{}, clock{}, driver.Handle(0)
		var events []event
		var history [2 * pageBytes / 4][]access
		elements, syncEvery := []int64{100, 1500}[random.IntN(2)], []int{2, 10, 1000}[random.IntN(3)]
		readsOnly := []float64{0, 0.5, 0.97}[random.IntN(3)]
		for range 1000 {
			i := random.IntN(len(streams))
			if streams[i] == nil {
				handles++
				streams[i] = tracker.AddStream(buffer+handles, "")
				clocks[streams[i]] = clock{}
			}
			s, after := streams[i], clocks[streams[i]]
			after[s.handle]++
			at := driver.Event{Stream: s.handle, Seq: after[s.handle]}
			racesWith := func(earlier []access, kind Kind) bool {
				return slices.ContainsFunc(earlier, func(e access) bool { return kind.conflicts(e.kind) && max(after[e.Stream], seen[e.Stream]) < e.Seq })
			}
			switch action := random.IntN(20); {
			case action == 0:
				tracker.Release(s.handle)
				streams[i] = nil
			case action < 4 || len(events) == 0:
				events = append(events, event{at, maps.Clone(after)})
			case action < 9:
				e := events[max(0, len(events)-1-random.IntN(6))]
				if random.IntN(syncEvery) == 0 {
					tracker.Notify(driver.Notice{Kind: driver.Observed, Event: e.Event})
					merge(seen, e.after)
				} else if e.Stream != s.handle {
					s.Wait(at.Seq, e.Event)
					merge(after, e.after)
				}
			case random.Float64() < readsOnly:
				s.Submit(at.Seq, status.Call{}, Use{Span: whole})
				c := s.Begin(t.Context())
				c.Lines = []status.Site{{}}
				var g GroupChecker
				g.Start(c)
				n := 1 + random.IntN(4)
				first := random.Int64N(elements/4) * 4 // within a page, so that a race records none of it
				run := history[first:][:n]
				races := slices.ContainsFunc(run, func(earlier []access) bool { return racesWith(earlier, Read) })
				require.Nil(t, g.Argument("x", whole, 4, true).Stride(Op{}, 0, n, first, 1))
				require.Equal(t, races, g.Finish() != nil)
				for i := 0; i < n && !races; i++ {
					run[i] = append(run[i], access{at, Read})
				}
				c.End()
				logged += min(1, len(tracker.memories[buffer].log.chains))
			default:
				s.Submit(at.Seq, status.Call{}, Use{whole, true})
				c := s.Begin(t.Context())
				c.Lines = []status.Site{{}}
				var g GroupChecker
				g.Start(c)
				v, kind := g.Argument("x", whole, 4, false), []Kind{Read, Read, Read, Atomic, Write}[random.IntN(5)]
				// Each group accesses one element, and those after the first take the fast paths.
				first, step := random.Int64N(elements), 1+random.Int64N(8)
				for n := range 1 + random.Int64N(3) {
					element := first + n*step
					races := racesWith(history[element], kind)
					require.Nil(t, v.Scatter(Op{Access: Access{Kind: kind}}, 0, element, []int64{0}))
					require.Equal(t, races, g.End() != nil)
					if verdicts[races]++; races {
						break
					}
					history[element] = append(history[element], access{at, kind})
				}
				c.End()
				if tracker.memories[buffer].page(0).archive != nil {
					archived++
				}
			}
		}
	}
	assert.Greater(t, min(verdicts[true], verdicts[false], archived, logged), 1500)
}

func TestScatteredReadsLeaveLittleBehind(t *testing.T) {
	for observed, most := range map[bool]int{false: 2*pageBytes/4 + 2*minCompaction, true: 2 * minCompaction} {
		tracker := NewTracker()
		tracker.AddMemory(buffer, pageBytes, true)
		s, random := tracker.AddStream(1, ""), rand.New(rand.NewPCG(1, 2))
		p := tracker.memories[buffer].page(0)
		for seq := uint64(1); seq <= 10_000; seq++ {
			s.Submit(seq, status.Call{}, Use{Span: driver.Span{Memory: buffer, Offset: 4 * random.Int64N(pageBytes/4), Size: 4}})
			c := s.Begin(t.Context())
			require.NoError(t, c.AccessAll())
			c.End()
			if observed {
				tracker.Notify(driver.Notice{Kind: driver.Observed, Event: driver.Event{Stream: 1, Seq: seq}})
			}
			require.LessOrEqual(t, len(p.records), maxEndedRecords)
			if p.archive != nil {
				require.Len(t, p.archive.chains[Read], 1)
				require.LessOrEqual(t, len(p.archive.chains[Read][0].pieces), most)
			}
		}
	}
}

// A write that follows only some of many launches races with each read that the rest made.
func TestTheReadLogStaysSmallAndForgetsNoRace(t *testing.T) {
	const elements = 2 * pageBytes / 4
	whole := driver.Span{Memory: buffer, Size: 4 * elements}
	tracker := NewTracker()
	tracker.AddMemory(buffer, whole.Size, true)
	s, writer, random := tracker.AddStream(1, ""), tracker.AddStream(2, ""), rand.New(rand.NewPCG(3, 4))
	const launches, awaited = 2000, 1900
	var lastRead [elements]uint64
	var g GroupChecker
	for seq := uint64(1); seq <= launches; seq++ {
		s.Submit(seq, status.Call{}, Use{Span: whole})
		c := s.Begin(t.Context())
		c.Lines = []status.Site{{}}
		g.Start(c)
		v := g.Argument("x", whole, 4, true)
		for range 4 {
			first, n := random.Int64N(elements-8), 1+random.IntN(8)
			require.Nil(t, v.Stride(Op{}, 0, n, first, 1))
			for i := range int64(n) {
				lastRead[first+i] = seq
			}
		}
		require.Nil(t, g.Finish())
		c.End()
	}
	assert.Less(t, len(tracker.memories[buffer].log.chains[0].entries), launches/2)

	writer.Wait(1, driver.Event{Stream: 1, Seq: awaited})
	for i, seq := range lastRead {
		writer.Submit(uint64(2+i), status.Call{}, Use{driver.Span{Memory: buffer, Offset: 4 * int64(i), Size: 4}, true})
		c := writer.Begin(t.Context())
		require.Equal(t, seq > awaited, c.AccessAll() != nil, "element %d", i)
		c.End()
	}
}
