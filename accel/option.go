package accel

import (
	"os"

	"github.com/hashicorp/go-hclog"

	"github.com/accelkit/accelkit/accel/status"
)

// Option is a choice for a driver and the devices that it opens.
type Option func(*options)

type options struct {
	logger hclog.Logger
}

// WithLogger sends the logs of this package and of the plugin to l. Without it
// they go to stderr, at the level that ACCEL_LOG names, or else from warnings up.
func WithLogger(l hclog.Logger) Option { return func(o *options) { o.logger = l } }

func applyOptions(opts []Option) (options, error) {
	var o options
	for _, apply := range opts {
		if apply != nil {
			apply(&o)
		}
	}
	if o.logger == nil {
		level := hclog.Warn
		if name := os.Getenv("ACCEL_LOG"); name != "" {
			if level = hclog.LevelFromString(name); level == hclog.NoLevel {
				return o, status.Errorf(status.InvalidArgument, "ACCEL_LOG=%s is not trace, debug, info, warn, error or off", name)
			}
		}
		o.logger = hclog.New(&hclog.LoggerOptions{Name: "accel", Level: level})
	}
	return o, nil
}
