// Package fabric connects simulated devices on one host, in one process or many.
//
// Each device is a [Node]. Ranks meet at the socket of the node that made their
// communicator's id, and there pass each other two files: the device's memory,
// which they map, and a pipe that closes when the device does. They also get the
// communicator's board, a piece of shared memory that carries every later signal.
// A [Comm] then runs the schedules of package schedule, reading and writing its
// peers' memory directly.
package fabric

import (
	"crypto/rand"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/shm"
)

// MaxRanks is the most ranks in a communicator.
const MaxRanks = 256

// Node is one device's place in the fabric.
type Node struct {
	name   string
	memory []byte
	file   *os.File

	mu     sync.Mutex
	closed bool
	host   *host
	comms  map[*Comm]struct{}
	// Peers get lifeline, the read end of a pipe to which nothing is written.
	// It hangs up when alive is closed, by Close or by the death of the process.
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

// Close ends the node's communicators, and to other ranks is the device's death.
// When it returns, none of them touches the device's memory.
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
	if n.host != nil {
		n.host.close()
	}
	if n.alive != nil {
		_ = n.alive.Close()
		_ = n.lifeline.Close()
	}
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

// adopt makes Close responsible for c.
func (n *Node) adopt(c *Comm) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return errNodeClosed()
	}
	n.comms[c] = struct{}{}
	return nil
}

func (n *Node) forget(c *Comm) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.comms, c)
}

// peer is another node, as this process sees it.
type peer struct {
	name     string
	memory   []byte
	lifeline *os.File
	fd       int32 // of lifeline
	users    int
}

// peers are shared by all the ranks in a process: 64 of them, each with its own
// mapping of every other, would take half the address space.
var peers = struct {
	sync.Mutex
	byName map[string]*peer
}{byName: map[string]*peer{}}

// findPeer returns the peer if this process has it already. The caller must release it.
func findPeer(name string) *peer {
	peers.Lock()
	defer peers.Unlock()
	p := peers.byName[name]
	if p != nil {
		p.users++
	}
	return p
}

// addPeer is findPeer for a node whose files are at hand. It takes them over.
func addPeer(name string, files nodeFiles) (*peer, error) {
	peers.Lock()
	defer peers.Unlock()
	if p := peers.byName[name]; p != nil {
		files.close()
		p.users++
		return p, nil
	}
	memory, err := shm.Map(files.memory)
	if err != nil {
		files.close()
		return nil, err
	}
	_ = files.memory.Close()
	p := &peer{name: name, memory: memory, lifeline: files.lifeline, fd: int32(files.lifeline.Fd()), users: 1}
	peers.byName[name] = p
	return p, nil
}

func (p *peer) release() {
	peers.Lock()
	defer peers.Unlock()
	if p.users--; p.users == 0 {
		delete(peers.byName, p.name)
		shm.Unmap(p.memory)
		_ = p.lifeline.Close()
	}
}

func (p *peer) dead() bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: p.fd, Events: unix.POLLIN}}, 0) // interrupted, it is asked again later
	return n > 0
}
