package ring

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/internal/shm"
)

func pair(t testing.TB) (program, plugin *End) {
	program, f, err := Create()
	require.NoError(t, err)
	t.Cleanup(program.Close)
	plugin, err = Attach(f)
	require.NoError(t, err)
	t.Cleanup(plugin.Close)
	require.NoError(t, f.Close())
	return program, plugin
}

func write(e *End, urgent bool, data []byte) error {
	return e.Out.Write(urgent, func(b []byte) []byte { return append(b, data...) })
}

// forever would fail a test by its timeout, were a wake-up lost.
const forever = time.Hour

func TestWritesNeverBlockAndArriveInOrder(t *testing.T) {
	program, plugin := pair(t)
	random := rand.NewChaCha8([32]byte{1})
	want := make([]byte, 12*capacity)
	_, _ = random.Read(want)
	for rest := want; len(rest) > 0; { // with nobody reading yet
		n := min(len(rest), 1+rand.New(random).IntN(1<<rand.New(random).IntN(20)))
		require.NoError(t, write(program, true, rest[:n]))
		rest = rest[n:]
	}
	var got []byte
	for len(got) < len(want) {
		plugin.In.Wait(true, forever)
		require.NoError(t, plugin.In.Read(func(b []byte) (int, error) {
			if len(got)+len(b) < len(want) {
				b = b[:len(b)/3] // the rest must come again
			}
			got = append(got, b...)
			return len(b), nil
		}))
	}
	require.True(t, bytes.Equal(want, got))
}

func TestNoWakeUpIsLost(t *testing.T) {
	program, plugin := pair(t)
	program.In.Watch(1)
	await := func(e *End) {
		for n := 0; n == 0 && e.In.Wait(false, forever); {
			assert.NoError(t, e.In.Read(func(b []byte) (int, error) { n = len(b); return n, nil }))
		}
	}
	const rounds = 2000
	go func() {
		for range rounds {
			await(plugin)
			assert.NoError(t, write(plugin, false, []byte{2}))
		}
	}()
	for range rounds {
		require.NoError(t, write(program, true, []byte{1}))
		await(program)
	}
}

func TestCloseWakesTheReaderAndDisarmsEveryCall(t *testing.T) {
	program, _ := pair(t)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for program.In.Wait(false, forever) {
			continue
		}
	}()
	program.Close()
	<-ended
	program.In.Watch(1)
	assert.NoError(t, write(program, true, []byte{1}))
	assert.NoError(t, program.In.TryRead(nil))
	assert.Zero(t, program.Out.Heartbeat())
}

func FuzzThePeersPositions(f *testing.F) {
	for _, position := range []uint64{0, 1, capacity, capacity + 1, 1 << 63, 1<<64 - 1} {
		f.Add(position, position)
	}
	f.Fuzz(func(t *testing.T, written, consumed uint64) {
		program, plugin := pair(t)
		plugin.Out.written.Store(written)
		err := program.In.Read(func(b []byte) (int, error) {
			require.Len(t, b, int(written))
			return len(b), nil
		})
		assert.Equal(t, written > capacity, err != nil)

		plugin.In.consumed.Store(consumed)
		assert.Equal(t, consumed > 0, write(program, true, make([]byte, capacity)) != nil)
	})
}

func TestOnlyAnotherTopicWakesAReaderThatIgnoresOne(t *testing.T) {
	program, plugin := pair(t)
	woken := make(chan struct{})
	go func() {
		defer close(woken)
		for plugin.In.WaitIgnoring(7, forever) && plugin.In.written.Load() == 0 {
			continue // a sleep may end early
		}
	}()
	for program.Out.ignored.Load() != 7 {
		runtime.Gosched()
	}
	require.NoError(t, program.Out.WriteAbout(8, func(b []byte) []byte { return append(b, 1) }))
	<-woken
	assert.Zero(t, program.Out.ignored.Load())

	// With no reader to lower it, the flag shows whether the bell was rung.
	asleep := shm.Uint32(program.mapping, bellAt)
	asleep.Store(1)
	plugin.In.ignored.Store(7)
	require.NoError(t, program.Out.WriteAbout(7, func(b []byte) []byte { return append(b, 2) }))
	assert.EqualValues(t, 1, asleep.Load())
}
