package opencl

import "sync"

// quirks are where a runtime departs from the specification in a way that the driver works around.
// testdata/bugs reproduces their wrong results.
type quirks struct {
	// simulator: its device calls itself a GPU.
	simulator bool
	// looped: Go kernels bring their own loops over a group's threads, and use no barrier. PoCL
	// compiles a kernel again for each size of group, and copies all that follows each barrier
	// under a condition, so a kernel with a dozen of those would take it minutes.
	looped bool
	// understatesGroups: it gives 32 as the largest group of every kernel, and runs the device's largest.
	understatesGroups bool
	// unoptimized: it cannot run all that its own optimizer makes, such as rotations.
	unoptimized bool
	// turn is held for every call, of a runtime that is not safe on several threads.
	turn *sync.Mutex
}

// oclgrindTurn is one for the process, since Oclgrind keeps its commands in global maps.
var oclgrindTurn sync.Mutex

func quirksOf(p *platform) quirks {
	switch p.name {
	case "rusticl":
		return quirks{understatesGroups: true}
	case "Oclgrind":
		return quirks{simulator: true, unoptimized: true, turn: &oclgrindTurn}
	case "Portable Computing Language":
		return quirks{looped: true}
	}
	return quirks{}
}
