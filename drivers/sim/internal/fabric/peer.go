package fabric

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/accelkit/accelkit/internal/shm"
)

// peer is another node, as this process sees it.
type peer struct {
	name     string
	memory   []byte
	lifeline *os.File
	fd       int32 // of lifeline
	refs     int
}

// peers are reference-counted and shared by all the ranks in a process: 64 ranks, each with its own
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
		p.refs++
	}
	return p
}

// addPeer maps a node's memory, unless this process has by now, and takes ownership of the files. The
// caller must release the peer.
func addPeer(name string, files nodeFiles) (*peer, error) {
	peers.Lock()
	defer peers.Unlock()
	if p := peers.byName[name]; p != nil {
		files.close()
		p.refs++
		return p, nil
	}
	memory, err := shm.Map(files.memory)
	if err != nil {
		files.close()
		return nil, err
	}
	_ = files.memory.Close()
	p := &peer{name: name, memory: memory, lifeline: files.lifeline, fd: int32(files.lifeline.Fd()), refs: 1}
	peers.byName[name] = p
	return p, nil
}

func (p *peer) release() {
	peers.Lock()
	defer peers.Unlock()
	if p.refs--; p.refs == 0 {
		delete(peers.byName, p.name)
		shm.Unmap(p.memory)
		_ = p.lifeline.Close()
	}
}

// dead reports whether the node has closed, or its process has died.
func (p *peer) dead() bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: p.fd, Events: unix.POLLIN}}, 0) // interrupted, it is asked again later
	return n > 0
}
