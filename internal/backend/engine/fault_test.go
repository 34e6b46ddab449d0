package engine_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/testing/double"
)

// badStore returns a launch of a native kernel on an MLU that writes to an address that is not mapped.
func (r *rig) badStore() driver.Command {
	const source = `extern "C" __mlu_global__ void store(int *p) { *p = 1; }`
	return launch(r.kernel(driver.FormatBANG, source, "store"), scalar(driver.Uint64, 8))
}

func allGather(comm driver.Handle, dst, src driver.Span) driver.Command {
	return driver.Command{Kind: driver.RunCollective, Dst: dst, Src: src, Collective: driver.Collective{Comm: comm, Kind: driver.AllGather}}
}

func TestAnMLUsFaultIsFoundThoughItsNotifierSucceeds(t *testing.T) {
	t.Parallel()
	for _, thenRead := range []bool{false, true} {
		r := newRig(t, double.MLU, double.Config{})
		commands := []driver.Command{r.badStore()}
		if thenRead {
			host, _ := r.pin(4)
			commands = append(commands, copyTo(host, r.alloc(4)))
		}
		err := r.stream().sync(commands...)
		require.ErrorIs(t, err, status.KernelFault)
		assert.Equal(t, 100131, status.From(err).Number)
	}
}

func TestAnAllGatherThatRCCLLeavesInProgressIsAwaited(t *testing.T) {
	t.Parallel()
	rigs, comms := join(t, double.New(t, double.HIP, double.Config{}), 1)
	s, src, dst := rigs[0].stream(), rigs[0].alloc(4), rigs[0].alloc(4)
	require.NoError(t, s.sync(fill(src, driver.Int32, 3), allGather(comms[0], dst, src)))
	assert.Equal(t, []int32{3}, read[int32](s, dst))
}

func TestPeersGetNothingFromAfterAFault(t *testing.T) {
	badIndex := func(r *rig) driver.Command {
		return launch(r.kernel(driver.FormatGo, goKernels, "Store"), driver.Arg{Buffer: r.alloc(4)}, scalar(driver.Int64, 1))
	}
	for name, c := range map[string]struct {
		vendor *double.Vendor
		fault  func(*rig) driver.Command
		hops   int // how many waits between streams lie between the kernel and the collective
	}{
		"hip":               {double.HIP, badIndex, 0},
		"hip, across waits": {double.HIP, badIndex, 2},
		"mlu":               {double.MLU, badIndex, 0},
		"mlu, native":       {double.MLU, (*rig).badStore, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rigs, comms := join(t, double.New(t, c.vendor, double.Config{}), 2)
			r, peer := rigs[0], rigs[1]
			streams := []*testStream{r.stream(), r.stream(), r.stream()}
			gather, fault := allGather(comms[0], r.alloc(8), r.alloc(4)), c.fault(r)
			// Enough work to keep the device behind the issuers.
			slow := fill(r.alloc(32<<20), driver.Int32, 1)

			receiver := peer.stream()
			received := receiver.submit(allGather(comms[1], peer.alloc(8), peer.alloc(4)), mark)
			hold := streams[0].submit(driver.Command{Kind: driver.Hold})
			streams[0].submit(slow, fault)
			for hop := range c.hops {
				streams[hop+1].submit(waitFor(streams[hop].submit(mark)))
			}
			streams[c.hops].submit(gather, slow, mark)
			r.Notify(driver.Notice{Kind: driver.Resume, Event: hold})

			assert.ErrorIs(t, receiver.await(received), status.Remote)
			_, err := r.Health(t.Context())
			assert.ErrorIs(t, err, status.KernelFault)
		})
	}
}
