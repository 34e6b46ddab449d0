package adapter

import (
	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/handle"
)

// graphBit sets the handles of emulated graphs apart from a driver's own.
const graphBit driver.Handle = 1 << 63

func emulated(h driver.Handle) bool { return h&graphBit != 0 }

// graphs keeps the commands of graphs for a driver that has none of its own.
type graphs struct {
	table handle.Table[[]driver.Command]
}

func (g *graphs) add(commands []driver.Command) driver.Handle {
	return graphBit | g.table.Add(commands)
}

func (g *graphs) commands(h driver.Handle) []driver.Command { return g.table.Get(h &^ graphBit) }

func (g *graphs) remove(h driver.Handle) { g.table.Remove(h &^ graphBit) }

func (g *graphs) count() int { return g.table.Len() }
