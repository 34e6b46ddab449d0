// Package fabric runs collectives and one-sided operations between simulated devices on one host, in
// one process or many.
//
// Each device is a [Node]. To join a communicator, ranks rendezvous at the socket of the node that
// made its id, and there exchange two files: the device's memory, which they map, and a pipe that
// closes when the device does. They also get the communicator's control block, the shared memory
// through which they synchronize from then on. A [Comm] then runs the plans of package schedule,
// reading and writing its peers' memory directly.
//
// An all-reduce goes from [Comm.Run] to collective.go, which finds its plan (plan.go), checks that the
// ranks agree (signature.go), and runs its tasks (tasks.go).
package fabric

import (
	"crypto/rand"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/accelkit/accelkit/accel/status"
)

// maxRanks is the most ranks in a communicator.
const maxRanks = 256

// Node is one device's endpoint in the fabric.
type Node struct {
	name   string
	memory []byte
	file   *os.File

	mu     sync.Mutex
	closed bool
	server *rendezvousServer
	comms  map[*Comm]struct{}
	// lifeline and alive are the read and write ends of a pipe to which nothing is written. Peers poll
	// lifeline, which hangs up when alive is closed, by Close or by the death of the process.
	lifeline, alive *os.File
}

var (
	// processName begins the name of each node in this process.
	processName = rand.Text()
	nodes       atomic.Uint64
)

// NewNode returns the node of a device whose memory is a mapping of file.
// Both must last until Close. It takes no resources until it is used.
func NewNode(memory []byte, file *os.File) *Node {
	return &Node{name: fmt.Sprint(processName, "-", nodes.Add(1)), memory: memory, file: file, comms: map[*Comm]struct{}{}}
}

// Close closes the node's communicators; other ranks see that as the device's death. When it returns,
// none of the communicators touches the device's memory.
func (n *Node) Close() {
	n.mu.Lock()
	closed, comms := n.closed, n.comms
	n.closed, n.comms = true, nil
	n.mu.Unlock()
	if closed {
		return
	}
	for c := range comms {
		c.Close()
	}
	if n.server != nil {
		n.server.close()
	}
	if n.alive != nil {
		_ = n.alive.Close()
		_ = n.lifeline.Close()
	}
}

func (n *Node) isClosed() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.closed
}

func errNodeClosed() error { return status.Errorf(status.InvalidUsage, "the device is closed") }

func (n *Node) openLifeline() (*os.File, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return nil, errNodeClosed()
	}
	if n.alive == nil {
		var err error
		if n.lifeline, n.alive, err = os.Pipe(); err != nil {
			return nil, status.Errorf(status.System, "cannot join a communicator: %w", err)
		}
	}
	return n.lifeline, nil
}

// addComm registers c, so that closing the node closes it.
func (n *Node) addComm(c *Comm) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return errNodeClosed()
	}
	n.comms[c] = struct{}{}
	return nil
}

func (n *Node) removeComm(c *Comm) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.comms, c)
}
