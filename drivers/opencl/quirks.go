package opencl

import "sync"

// quirks are where a runtime departs from the specification in a way that the driver works around.
type quirks struct {
	// simulator: its device calls itself a GPU.
	simulator bool
	// turn is held for every call, of a runtime that is not safe on several threads.
	turn *sync.Mutex
}

// oclgrindTurn is one for the process, since Oclgrind keeps its commands in global maps.
var oclgrindTurn sync.Mutex

func quirksOf(p *platform) quirks {
	if p.name == "Oclgrind" {
		return quirks{simulator: true, turn: &oclgrindTurn}
	}
	return quirks{}
}
