package adapter

import (
	"sync"

	"github.com/accelkit/accelkit/accel/driver"
)

// graphBit sets the handles of emulated graphs apart from a driver's own.
const graphBit driver.Handle = 1 << 63

func emulated(h driver.Handle) bool { return h&graphBit != 0 }

// graphs keeps the commands of graphs for a driver that has none of its own.
type graphs struct {
	mu   sync.RWMutex
	last driver.Handle
	kept map[driver.Handle][]driver.Command
}

func (g *graphs) add(commands []driver.Command) driver.Handle {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.kept == nil {
		g.kept = map[driver.Handle][]driver.Command{}
	}
	g.last++
	g.kept[graphBit|g.last] = commands
	return graphBit | g.last
}

func (g *graphs) commands(h driver.Handle) []driver.Command {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.kept[h]
}

func (g *graphs) remove(h driver.Handle) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.kept, h)
}

func (g *graphs) count() int {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return len(g.kept)
}
