package engine

import (
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/native"
)

// peerLink is how this rank reaches another's part of the heap.
type peerLink struct {
	// mapped says that the device addresses it directly, and not through the network.
	mapped bool
	// lacksAtomics says that additions to it may be lost.
	lacksAtomics bool
}

// findLinks looks at the ranks of a heap that has just started.
func findLinks(lib Symmetric, me int, states []heapState) []peerLink {
	links := make([]peerLink, len(states))
	for peer := range links {
		links[peer].mapped = lib.Maps(peer)
	}
	if slices.Contains(links, peerLink{mapped: false}) {
		return links // the library then sends all additions through the network, which makes them atomic
	}
	for peer := range links {
		links[peer].lacksAtomics = lib.LacksAtomics(native.Text(states[me].PCI[:]), native.Text(states[peer].PCI[:]))
	}
	return links
}

// prepareLink readies a Put or a Get for the link to its peer, or refuses it. The caller holds the library's lock.
func (s *stream) prepareLink(command *driver.Command) error {
	r, local := &command.Remote, command.Src
	if command.Kind == driver.Get {
		local = command.Dst
	}
	if r.Peer < 0 || r.Peer >= len(processHeap.links) {
		return status.Errorf(status.InvalidArgument, "the symmetric heap has no rank %d", r.Peer)
	}
	link := processHeap.links[r.Peer]
	if link.lacksAtomics && r.Signal.Size > 0 && r.Update == driver.SignalAdd {
		e := status.Errorf(status.Unsupported, "SignalAdd would not be atomic: the link to rank %d's device has no native atomics", r.Peer)
		e.Advice = "Give each sender a signal of its own, and use SignalSet."
		return e
	}
	if link.mapped || local.Size == 0 {
		return nil
	}
	// A network card reaches only memory that is symmetric or registered.
	m, err := s.memory(local.Memory)
	if err != nil || m.owner != nil || m.registered.Load() {
		return err
	}
	if err := s.dev.symmetric.lib.Register(m.Handle, m.Size); err != nil {
		return err
	}
	m.registered.Store(true)
	return nil
}

// unregister undoes what prepareLink did to memory that is about to be freed.
func (m *memory) unregister() {
	if m.registered.Load() {
		processHeap.withLibrary(func() { m.dev.symmetric.lib.Unregister(m.Handle) })
	}
}
