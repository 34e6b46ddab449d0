package plugin

import (
	"context"

	"github.com/hashicorp/go-hclog"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/adapter"
	"github.com/accelkit/accelkit/internal/plugin/pb"
)

// These let a test send what a program of a later release might.

// CallBeforeOpen makes a named call on a new plugin.
func CallBeforeOpen(ctx context.Context, command Command, name, request string) (map[string]int, error) {
	return inNewPlugin(ctx, remoteDriver{command}, hclog.NewNullLogger(), func(c *conn) (map[string]int, error) {
		return call[map[string]int](ctx, c, c.Call, &pb.NamedCall{Name: name, Request: []byte(request)})
	})
}

// LoadWithNewField is Load with a field in the source that no plugin knows.
func LoadWithNewField(ctx context.Context, device adapter.Device, source driver.Source) error {
	d, request := device.(*remoteDevice), encodeSources([]driver.Source{source})
	request.Sources[0].ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 99, protowire.VarintType), 1))
	_, err := create(ctx, d, d.conn.Load, request)
	return err
}

// PretendLanguage has the program take the plugin's compiler for one of another revision.
func PretendLanguage(device adapter.Device, revision int) {
	device.(*remoteDevice).conn.peer.Language = revision
}
