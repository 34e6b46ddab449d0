package plugin

import (
	"encoding"

	"github.com/accelkit/accelkit/accel/driver"
)

// peerInfo is a driver.Info from a plugin that may be of a later release, and
// so list collectives, types and operators that this one has no name for.
type peerInfo struct {
	driver.Info
	Collectives []string            `json:"collectives"`
	Reductions  map[string][]string `json:"reductions"`
}

// known leaves out what this release could never ask for, and adds the revision of the plugin's compiler.
func (l peerInfo) known(peer revisions) driver.Info {
	info := l.Info
	if info.Has(driver.FeatureKernels) {
		info.KernelLanguage = peer.Language
	}
	info.Collectives = knownOf[driver.CollectiveKind](l.Collectives...)
	for name, ops := range l.Reductions {
		for _, t := range knownOf[driver.Type](name) {
			if info.Reductions == nil {
				info.Reductions = map[driver.Type][]driver.Op{}
			}
			info.Reductions[t] = knownOf[driver.Op](ops...)
		}
	}
	return info
}

func knownOf[E any, P interface {
	*E
	encoding.TextUnmarshaler
}](names ...string) (known []E) {
	for _, name := range names {
		var e E
		if P(&e).UnmarshalText([]byte(name)) == nil {
			known = append(known, e)
		}
	}
	return known
}
