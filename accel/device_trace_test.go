package accel_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/examples/kernels"
	"github.com/accelkit/accelkit/registry"
)

type traceEvent struct {
	Ph, Name string
	Pid, Tid int
	Ts, Dur  float64
	BindID   string `json:"bind_id"`
	FlowIn   bool   `json:"flow_in"`
	FlowOut  bool   `json:"flow_out"`
	Args     struct {
		Name, Site, Error      string
		Bytes, Threads, Number int64
	}
}

// shownTrace is what Perfetto makes of a file. A track is named "sim:0/stream 1".
type shownTrace struct {
	tracks   map[string][]traceEvent
	arrows   []string
	failures []traceEvent
}

func (s shownTrace) names(track string) (names []string) {
	for _, e := range s.tracks[track] {
		names = append(names, e.Name)
	}
	return names
}

// readTrace keeps the rules of Perfetto's importer: it takes events in order of time, and
// objects to slices that overlap on a thread and to an arrow that ends before it has begun.
func readTrace(t *testing.T, path string) shownTrace {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	var events []traceEvent
	require.NoError(t, json.Unmarshal(text, &events))
	slices.SortStableFunc(events, func(a, b traceEvent) int { return cmp.Compare(a.Ts, b.Ts) })

	shown := shownTrace{tracks: map[string][]traceEvent{}}
	names, sources, ends := map[int]string{}, map[string]string{}, map[int]float64{}
	for _, e := range events {
		switch track := names[e.Tid]; {
		case e.Name == "process_name":
			names[e.Pid] = e.Args.Name[:len("sim:0")]
		case e.Name == "thread_name":
			require.NotContains(t, names, e.Tid)
			names[e.Tid] = names[e.Pid] + "/" + e.Args.Name
		case e.Ph == "i":
			shown.failures = append(shown.failures, e)
		case e.Ph == "X":
			if e.Dur > 0 {
				require.GreaterOrEqual(t, e.Ts+0.0005, ends[e.Tid], "%+v overlaps the slice before it", e)
				ends[e.Tid] = e.Ts + e.Dur
			}
			shown.tracks[track] = append(shown.tracks[track], e)
			if e.FlowOut {
				require.NotContains(t, sources, e.BindID)
				sources[e.BindID] = track
			} else if e.FlowIn {
				require.Contains(t, sources, e.BindID)
				shown.arrows = append(shown.arrows, sources[e.BindID]+" > "+track)
			}
		}
	}
	return shown
}

func tracePath(t testing.TB) string { return filepath.Join(t.TempDir(), "trace.json") }

func loadSaxpy(t testing.TB, dev *accel.Device) *accel.Kernel {
	mod, err := dev.Load(t.Context(), kernels.Source("saxpy.go"))
	require.NoError(t, err)
	k, err := mod.Kernel("Saxpy")
	require.NoError(t, err)
	return k
}

func TestTraceShowsEachCommand(t *testing.T) {
	bothWays(t, func(t *testing.T, keys string) {
		path := tracePath(t)
		dev, _ := open(t, "sim:0"+keys, accel.WithTrace(path))
		const name = "a \"name\"\n\\"
		s, saxpy := newStream(t, dev, accel.WithName(name)), loadSaxpy(t, dev)
		x, y := alloc[float32](t, dev, 1024), alloc[float32](t, dev, 1024)
		comms, err := accel.NewComms(t.Context(), []*accel.Device{dev})
		require.NoError(t, err)
		graph, err := dev.Capture(func(s *accel.Stream) error {
			return cmp.Or(accel.Copy(s, y, x), s.Launch(saxpy, accel.Threads(1024), 2, x, y))
		})
		require.NoError(t, err)

		before := record(t, s)
		require.NoError(t, x.Fill(s, 1))
		after := record(t, s)
		require.NoError(t, cmp.Or(s.Replay(graph), s.Replay(graph), accel.AllReduce(s, comms[0], y, y, accel.Sum)))
		assert.InDelta(t, 3, read(t, s, y)[1023], 0)
		elapsed, err := after.Since(before)
		require.NoError(t, cmp.Or(err, dev.Close()))

		shown := readTrace(t, path)
		require.Equal(t, []string{"record", "fill", "record", "copy", "launch Saxpy", "copy", "launch Saxpy", "all-reduce", "read"},
			shown.names("sim:0/"+name))
		events := shown.tracks["sim:0/"+name]
		assert.InDelta(t, float64(elapsed)/1000, events[2].Ts+events[2].Dur-events[0].Ts-events[0].Dur, 0.001, "the times are the device's")
		assert.EqualValues(t, 4096, events[1].Args.Bytes)
		assert.EqualValues(t, 1024, events[4].Args.Threads)
		assert.EqualValues(t, 1, events[7].Args.Number)
		for _, e := range events {
			assert.Regexp(t, `/(device_trace|setup)_test\.go:\d+$`, e.Args.Site)
		}
		assert.Empty(t, shown.failures)
	})
}

func TestTraceHasArrowsWithinAndBetweenDevices(t *testing.T) {
	bothWays(t, func(t *testing.T, keys string) {
		path := tracePath(t)
		t.Setenv("ACCEL_TRACE", path)
		near, source := open(t, "sim:0"+keys)
		far, across := open(t, "sim:1"+keys)
		_, untraced := open(t, "sim:1"+keys, accel.WithTrace(""))
		_, elsewhere := open(t, "sim:1"+keys, accel.WithTrace(tracePath(t)))
		beside, late := newStream(t, near, accel.WithName("beside")), newStream(t, near, accel.WithName("late"))

		release := hold(t, source)
		e := record(t, source)
		require.NoError(t, cmp.Or(beside.Wait(e), across.Wait(e), untraced.Wait(e)))
		release()
		require.NoError(t, cmp.Or(beside.Sync(t.Context()), late.Wait(e)))
		require.NoError(t, cmp.Or(across.Wait(record(t, untraced)), across.Wait(record(t, elsewhere))))
		require.NoError(t, cmp.Or(across.Sync(t.Context()), late.Sync(t.Context()), far.Close(), near.Close()))

		shown := readTrace(t, path)
		assert.ElementsMatch(t, []string{
			"sim:0/stream 1 > sim:0/beside", "sim:0/stream 1 > sim:0/late", "sim:0/stream 1 > sim:1/stream 1",
		}, shown.arrows)
		assert.Equal(t, []string{"hold", "record"}, shown.names("sim:0/stream 1"))
		assert.Equal(t, []string{"wait", "resume"}, shown.names("sim:0/beside"))
	})
}

func TestTraceFollowsACopyBetweenDevices(t *testing.T) {
	path := tracePath(t)
	near, s := open(t, "sim:0", accel.WithTrace(path))
	far, _ := open(t, "sim:1", accel.WithTrace(path))
	src, dst := alloc[int32](t, near, 16), alloc[int32](t, far, 16)
	require.NoError(t, cmp.Or(src.Fill(s, 1), accel.Copy(s, dst, src), s.Sync(t.Context()), near.Close(), far.Close()))
	assert.Contains(t, readTrace(t, path).arrows, "sim:0/stream 1 > sim:1/copies for stream 1 of sim:0")
}

func TestTraceIsCurrentWhileNobodyWaits(t *testing.T) {
	path := tracePath(t)
	dev, s := open(t, "sim:0", accel.WithTrace(path))
	require.NoError(t, alloc[int32](t, dev, 16).Fill(s, 1))
	assert.Eventually(t, func() bool {
		var events []traceEvent
		text, _ := os.ReadFile(path)
		return json.Unmarshal(text, &events) == nil && events[len(events)-1].Name == "fill"
	}, time.Minute, 5*time.Millisecond)
}

func TestTraceGoesOnAfterADeviceIsLost(t *testing.T) {
	path := tracePath(t)
	dev, s := open(t, "sim:0", accel.WithTrace(path))
	x := alloc[int32](t, dev, 16)
	require.NoError(t, cmp.Or(x.Fill(s, 1), s.Sync(t.Context())))
	hold(t, s)
	require.NoError(t, x.Fill(s, 2))
	require.NoError(t, syscall.Kill(dev.PID(), syscall.SIGKILL))
	<-dev.Done()
	failsWith(t, dev.Close(), status.DeviceLost)

	dev, _ = open(t, "sim:0", accel.WithTrace(path))
	s = newStream(t, dev, accel.WithName("again"))
	const many = 20_000 // past the stream's window and the file's backlog
	x = alloc[int32](t, dev, 16)
	for range many {
		require.NoError(t, x.Fill(s, 1))
	}
	require.NoError(t, cmp.Or(s.Sync(t.Context()), dev.Close()))

	shown := readTrace(t, path)
	require.Equal(t, []string{"fill", "hold"}, shown.names("sim:0/stream 1"))
	assert.Contains(t, shown.tracks["sim:0/stream 1"][1].Args.Error, "not finished")
	require.Len(t, shown.failures, 1)
	assert.Equal(t, "device lost", shown.failures[0].Name)
	assert.Len(t, shown.tracks["sim:0/again"], many)
}

func TestTraceNamesTheCommandThatFailed(t *testing.T) {
	path := tracePath(t)
	dev, s := open(t, "sim:0", accel.WithTrace(path))
	x, y := alloc[float32](t, dev, 1), alloc[float32](t, dev, 2)
	require.NoError(t, cmp.Or(x.Fill(s, 1), y.Fill(s, 1), s.Launch(loadSaxpy(t, dev), accel.Threads(2), 2, x, y)))
	require.ErrorIs(t, s.Sync(t.Context()), status.KernelFault)
	require.NoError(t, dev.Close())

	shown := readTrace(t, path)
	require.Equal(t, []string{"fill", "fill", "launch Saxpy"}, shown.names("sim:0/stream 1"))
	require.Len(t, shown.failures, 1)
	assert.Contains(t, shown.failures[0].Args.Error, "out of range")
}

func TestEachRankHasATraceOfItsOwn(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("WORLD_SIZE", "4")
	for _, rank := range []string{"0", "3"} {
		t.Setenv("RANK", rank)
		dev, _ := open(t, "sim:0,inprocess=1", accel.WithTrace(filepath.Join(dir, "job.json")))
		require.NoError(t, dev.Close())
	}
	files, err := fs.Glob(os.DirFS(dir), "*")
	require.NoError(t, err)
	assert.Equal(t, []string{"job.rank0.json", "job.rank3.json"}, files)
}

func TestATraceThatCannotBeWrittenFailsOpen(t *testing.T) {
	for path, words := range map[string]string{
		filepath.Join(t.TempDir(), "absent", "trace.json"): "no such file",
		t.TempDir(): "is a directory",
		os.DevNull:  "not a regular file",
	} {
		_, err := registry.Open(t.Context(), "sim:0", accel.WithTrace(path))
		_ = failureOf(t, err, status.System, "ACCEL_TRACE", path, words)
	}
}

func TestAPluginIsNotToldOfTheTrace(t *testing.T) {
	t.Setenv("ACCEL_TRACE", tracePath(t))
	dev, _ := open(t, "sim:0")
	environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", dev.PID()))
	if err != nil {
		t.Skip("there is no /proc")
	}
	assert.Contains(t, string(environment), "ACCEL_PLUGIN=")
	assert.NotContains(t, string(environment), "ACCEL_TRACE=")
}

// BenchmarkTrace is the time for a small command, from queueing it to its place in the file.
func BenchmarkTrace(b *testing.B) {
	for _, way := range []string{"inprocess=0", "inprocess=1"} {
		for _, state := range []string{"off", "on"} {
			b.Run(way+"/"+state, func(b *testing.B) {
				path := map[string]string{"on": tracePath(b)}[state]
				dev, s := open(b, "sim:0,strict=0,"+way, accel.WithTrace(path))
				x := alloc[int32](b, dev, 16)
				b.ReportAllocs()
				b.ResetTimer()
				for range b.N {
					if err := x.Fill(s, 1); err != nil {
						b.Fatal(err)
					}
				}
				require.NoError(b, s.Sync(b.Context()))
			})
		}
	}
}
