package accel

import (
	"runtime"

	"github.com/accelkit/accelkit/accel/status"
)

// closeWhenDropped logs and closes a resource once the program can no longer reach its owner,
// unless it or its device has been closed by then. closeIt must not refer to owner.
func closeWhenDropped[T any](owner *T, r ref, what string, made *status.Site, closeIt func()) {
	runtime.AddCleanup(owner, func(r ref) {
		if r.live() && r.dev.peekErr() == nil {
			r.dev.log.Warn("a "+what+" was dropped without Close", "made", made.String())
			closeIt()
		}
	}, r)
}
