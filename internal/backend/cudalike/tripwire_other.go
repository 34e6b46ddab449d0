//go:build !linux

package cudalike

// tripwire is zeros for a runtime to read. Only on Linux does it tell whether one has.
type tripwire struct{ words *[maxArguments]uint64 }

func newTripwire() (tripwire, error) { return tripwire{new([maxArguments]uint64)}, nil }

func (t *tripwire) zeros() *uint64 { return &t.words[0] }
func (t *tripwire) tripped() bool  { return false }
func (t *tripwire) close()         {}
