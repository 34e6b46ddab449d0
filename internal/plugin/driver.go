package plugin

import (
	"context"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/adapter"
	"github.com/accelkit/accelkit/internal/plugin/pb"
)

// Command says how to start a driver's plugin.
type Command struct {
	Name, Path string
	// Patience is how long the plugin may show no sign of life before it counts as lost.
	Patience time.Duration
}

// NewDriver returns a driver that runs each call, and each open device, in a process of its own.
func NewDriver(command Command) adapter.Driver { return remoteDriver{command} }

type remoteDriver struct{ command Command }

// briefly makes one call on a plugin that lives no longer.
func briefly[R, Q any](ctx context.Context, d remoteDriver, log hclog.Logger, pick func(*conn) method[Q], request Q) (result R, err error) {
	c, err := start(ctx, d.command, log)
	if err != nil {
		return result, err
	}
	defer c.stop()
	return call[R](ctx, c, pick(c), request)
}

func (d remoteDriver) Describe(ctx context.Context) (driver.Description, error) {
	pick := func(c *conn) method[*pb.Empty] { return c.Describe }
	return briefly[driver.Description](ctx, d, hclog.NewNullLogger(), pick, &pb.Empty{})
}

func (d remoteDriver) Devices(ctx context.Context, o driver.Options) ([]driver.Info, error) {
	pick := func(c *conn) method[*pb.Options] { return c.Devices }
	listed, err := briefly[[]laterInfo](ctx, d, o.Logger, pick, encodeOptions(o))
	var infos []driver.Info
	for _, info := range listed {
		infos = append(infos, info.known())
	}
	return infos, err
}

func (d remoteDriver) Diagnose(ctx context.Context, o driver.Options) ([]driver.Check, error) {
	pick := func(c *conn) method[*pb.Options] { return c.Diagnose }
	return briefly[[]driver.Check](ctx, d, o.Logger, pick, encodeOptions(o))
}

func (d remoteDriver) Translate(ctx context.Context, sources []driver.Source) (string, error) {
	pick := func(c *conn) method[*pb.Sources] { return c.Translate }
	return briefly[string](ctx, d, hclog.NewNullLogger(), pick, encodeSources(sources))
}

func (d remoteDriver) Open(ctx context.Context, index int, o driver.Options, lost func(error)) (driver.Device, error) {
	return d.OpenWhole(ctx, index, o, lost)
}

func (d remoteDriver) OpenWhole(ctx context.Context, index int, o driver.Options, lost func(error)) (adapter.Device, error) {
	c, err := start(ctx, d.command, o.Logger)
	if err != nil {
		return nil, err
	}
	device, err := openRemote(ctx, c, index, o, lost)
	if err != nil {
		c.stop()
		return nil, err
	}
	device.follow(d.command.Patience)
	return device, nil
}
