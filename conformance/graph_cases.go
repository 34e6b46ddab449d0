package conformance

import (
	"fmt"

	"github.com/accelkit/accelkit/accel"
)

var graphCases = []testCase{
	{name: "graph/replay", run: aGraphReplaysInOrder},
	{name: "graph/close-while-queued", run: aClosedGraphFinishesItsReplays},
}

// shiftGraph moves each element of b up one place, and puts host's at the front.
func shiftGraph(t *caseRun, b *accel.Buffer[int32], host *accel.HostBuffer[int32]) *accel.Graph {
	g, err := t.dev.Capture(func(s *accel.Stream) error {
		for i := b.Len() - 1; i > 0; i-- {
			t.must(accel.Copy(s, b.Slice(i, i+1), b.Slice(i-1, i)))
		}
		return accel.Copy(s, b.Slice(0, 1), host)
	})
	t.keep(g)
	t.must(err)
	return g
}

func aGraphReplaysInOrder(t *caseRun) {
	want := make([]int32, 50)
	b, host := upload(t, t.stream, want), allocHost[int32](t, t.dev, 1)
	host.Data()[0] = -1
	g := shiftGraph(t, b, host)
	wantContents(t, "after recording a graph", t.stream, b, want)
	for round, s := range []*accel.Stream{t.stream, t.newStream(), t.stream} {
		value := int32(round + 1)
		host.Data()[0] = value
		t.must(s.Replay(g))
		t.must(b.Slice(0, 1).Fill(s, -value))
		t.must(s.Replay(g))
		want = append([]int32{value, -value}, want[:len(want)-2]...)
		wantContents(t, fmt.Sprintf("two replays with a fill between, round %d", round), s, b, want)
	}
}

func aClosedGraphFinishesItsReplays(t *caseRun) {
	b := upload(t, t.stream, []int32{1, 2, 3})
	before := t.settledHealth()
	host := allocHost[int32](t, t.dev, 1)
	host.Data()[0] = 9
	g := shiftGraph(t, b, host)
	release := t.hold(t.stream)
	t.must(t.stream.Replay(g))
	t.must(g.Close())
	t.must(host.Free())
	release()
	if after := t.settledHealth(); after.Objects != before.Objects {
		t.failf("after closing a graph: got %d objects, want %d", after.Objects, before.Objects)
	}
	wantContents(t, "a replay queued before its graph was closed", t.stream, b, []int32{9, 1, 2})
}
