package main

import (
	"context"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/drivers/sim"
	"github.com/accelkit/accelkit/registry"
)

// asIfReal is the simulator, claiming to be hardware.
type asIfReal struct{ driver.Driver }

type realDevice struct{ driver.Device }

func (d asIfReal) Open(ctx context.Context, index int, o driver.Options, lost func(error)) (driver.Device, error) {
	dev, err := d.Driver.Open(ctx, index, o, lost)
	return realDevice{dev}, err
}

func (d realDevice) Info() driver.Info {
	info := d.Device.Info()
	info.Simulated = false
	return info
}

var registerReal = sync.OnceFunc(func() { registry.Register("real", asIfReal{sim.Driver()}) })

func TestOnlyRequireAllFailsASkipForWantOfDevices(t *testing.T) {
	registerReal()
	for required, want := range map[string]string{"collectives": "1 passed, 0 failed, 1 skipped", "all": "1 passed, 1 failed, 0 skipped"} {
		var out strings.Builder
		newApp(&out, io.Discard).execute(t.Context(),
			[]string{"conformance", "--device", "real,devices=1", "--run", "memory/fill|collective/abort", "--require", required})
		assert.Contains(t, out.String(), want)
	}
}
