package conformance

import (
	"slices"
	"time"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
)

var eventCases = []testCase{
	{name: "event/query", run: anEventEndsWithItsWork},
	{name: "event/orders-streams", run: func(t *caseRun) { checkWait(t, t.newStream()) }},
	{name: "event/orders-devices", run: func(t *caseRun) { checkWait(t, t.streamOn(t.neighbour())) }},
	{name: "event/ping-pong", run: eventsPassATokenBackAndForth},
	{name: "event/elapsed-time", run: elapsedTimeIsReal},
	{name: "event/failure-spreads", run: aFailureSpreadsThroughEvents},
}

func anEventEndsWithItsWork(t *caseRun) {
	before := t.record(t.stream)
	release := t.hold(t.stream)
	after := t.record(t.stream)
	t.must(before.Sync(t.ctx)) // must not wait for what was queued later
	t.wantBlocked("an event behind a hold", after)
	release()
	// The event must end without a Sync to flush it.
	for done := false; !done; time.Sleep(time.Millisecond) {
		var err error
		if done, err = after.Query(); err == nil {
			err = t.ctx.Err()
		}
		t.must(err)
	}
}

// checkWait has the case's stream wait for a producer, which may be of another device.
func checkWait(t *caseRun, producer *accel.Stream) {
	const n = 1 << 16
	src, dst := upload(t, producer, make([]int32, n)), alloc[int32](t, t.dev, n)
	t.sync(producer)
	release := t.hold(producer)
	t.must(src.Fill(producer, 7))
	filled := t.record(producer)
	t.hold(producer) // what comes after the event is not waited for

	t.must(t.stream.Wait(filled))
	t.wantBlocked("a stream that waits for an event behind a hold", t.record(t.stream))
	t.must(accel.Copy(t.stream, dst, src))
	release()
	wantContents(t, "a copy that waited for a fill on another stream", t.stream, dst, slices.Repeat([]int32{7}, n))
}

func eventsPassATokenBackAndForth(t *caseRun) {
	const hops = 200
	streams := []*accel.Stream{t.stream, t.newStream(), t.newStream()}
	cells := upload(t, t.stream, append([]int32{1}, make([]int32, hops)...))
	for i := range hops {
		from, to := streams[i%len(streams)], streams[(i+1)%len(streams)]
		t.must(to.Wait(t.record(from)))
		t.must(accel.Copy(to, cells.Slice(i+1, i+2), cells.Slice(i, i+1)))
	}
	wantContents(t, "a value handed from stream to stream", streams[hops%len(streams)], cells, slices.Repeat([]int32{1}, hops+1))
}

func elapsedTimeIsReal(t *caseRun) {
	const pause = 20 * time.Millisecond
	began := time.Now()
	start := t.record(t.stream)
	t.must(start.Sync(t.ctx))
	time.Sleep(pause)
	end := t.record(t.newStream())
	t.must(end.Sync(t.ctx))
	outside := time.Since(began)

	// However slow the machine, the truth lies between the two; a tenth allows for a device's own clock.
	elapsed, err := end.Since(start)
	if t.must(err); elapsed < pause*9/10 || elapsed > outside*11/10 {
		t.failf("the time between two events: got %v, want from %v to %v", elapsed, pause, outside)
	}
}

// aFailureSpreadsThroughEvents uses a failure that works on any driver: it closes the device of an awaited event.
func aFailureSpreadsThroughEvents(t *caseRun) {
	far, follower, bystander := t.streamOn(t.neighbour()), t.newStream(), t.newStream()
	b := upload(t, bystander, []int32{1})
	t.sync(bystander)
	t.hold(far)
	early := t.record(t.stream)
	t.must(t.stream.Wait(t.record(far)))
	t.must(follower.Wait(t.record(t.stream)))
	t.must(b.Fill(follower, 2))
	t.must(far.Device().Close())

	t.wantCode("a stream that waited for a device that closed", t.stream.Sync(t.ctx), status.InvalidUsage)
	t.wantCode("a stream that waited for a failed one", follower.Sync(t.ctx), status.InvalidUsage)
	t.wantCode("the same stream again", follower.Sync(t.ctx), status.InvalidUsage)
	t.must(bystander.Wait(early))
	wantContents(t, "a buffer that a failed stream was to fill", bystander, b, []int32{1})
}
