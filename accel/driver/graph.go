package driver

import "context"

// Grapher is a Device that replays graphs itself, as with a vendor's own graphs.
// Any other device is submitted a graph's commands in place of each Replay,
// from inside its own process, so graphs work on every driver.
type Grapher interface {
	// NewGraph keeps commands for Replay. They are read-only, and stay valid. None
	// of them is a Mark, Wait, Hold or Replay, or Timed, and the objects that they
	// name outlive the graph. If it returns [ErrSkip], the device is submitted the commands instead.
	NewGraph(ctx context.Context, commands []Command) (Handle, error)
}
