package engine

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/activity"
	"github.com/accelkit/accelkit/internal/native"
)

// libraries are a vendor's, loaded.
type libraries struct {
	vendor  *Vendor
	runtime Runtime
	calls   *Calls

	compiler    optional[Compiler]
	collectives optional[Collectives]
	symmetric   optional[Symmetric]
}

// optional is a library, or the reason that it is absent as an Unsupported error.
type optional[L any] struct {
	lib    L
	absent error
}

func loadOptional[L any](o driver.Options, key string, load func(driver.Options) (L, error)) optional[L] {
	switch {
	case load == nil:
		return optional[L]{absent: status.Errorf(status.Unsupported, "the vendor has no library for it")}
	case Path(o, key) == Off:
		return optional[L]{absent: status.Errorf(status.Unsupported, "the address has %s=%s", key, Off)}
	}
	lib, err := load(o)
	if err != nil {
		return optional[L]{absent: unsupported(err)}
	}
	return optional[L]{lib: lib}
}

// unsupported restates why a library did not load, with the advice in the text
// so that it survives in Info.Missing.
func unsupported(err error) error {
	cause := status.From(err)
	e := status.Errorf(status.Unsupported, "%s", strings.TrimSpace(cause.Text+". "+cause.Advice))
	e.Advice = cause.Advice
	return e
}

// load starts the runtime and counts its devices. With at least one, it loads the other libraries.
func (v *Vendor) load(o driver.Options) (*libraries, int, error) {
	rt, err := v.Runtime(o)
	if err != nil {
		return nil, 0, err
	}
	calls := rt.Common()
	count, err := calls.count()
	if err != nil {
		return nil, 0, err
	}
	return &libraries{
		vendor: v, runtime: rt, calls: calls,
		compiler:    loadOptional(o, KeyCompiler, v.Compiler),
		collectives: loadOptional(o, KeyCollectives, v.Collectives),
		symmetric:   loadOptional(o, KeySymmetric, v.Symmetric),
	}, count, nil
}

// count initialises the runtime and returns how many devices it has. With none
// it returns Unavailable, and the native status if there was one.
func (c *Calls) count() (int, error) {
	defer activity.Begin("starting the vendor's runtime")()
	var count int32
	var err error
	if c.Init.Found() {
		err = c.Try(c.Init, 0)
	}
	if err == nil {
		err = c.Try(c.DeviceCount, uintptr(unsafe.Pointer(&count)))
	}
	if err != nil {
		e := status.From(err)
		e.Code, e.Fatal = status.Unavailable, false
		return 0, e
	}
	if count <= 0 {
		return 0, status.Errorf(status.Unavailable, "the vendor's runtime sees no device")
	}
	return int(count), nil
}

// Attributes reads integer attributes of a device into the places given for them.
func (c *Calls) Attributes(device uintptr, places map[uintptr]*int) error {
	for attribute, place := range places {
		var value int32
		if err := c.Try(c.Attribute, uintptr(unsafe.Pointer(&value)), attribute, device); err != nil {
			return fmt.Errorf("attribute %d: %w", attribute, err)
		}
		*place = int(value)
	}
	return nil
}

// describe queries a device, and returns the runtime's handle for it too. It makes no context.
func (l *libraries) describe(ordinal int) (info driver.Info, device uintptr, err error) {
	c := l.calls
	if err := c.Try(c.DeviceGet, uintptr(unsafe.Pointer(&device)), uintptr(ordinal)); err != nil {
		return info, 0, err
	}
	text := func(f native.Func) (string, error) {
		var buffer [256]byte
		err := c.Try(f, uintptr(unsafe.Pointer(&buffer)), uintptr(len(buffer)-1), device)
		return native.Text(buffer[:]), err
	}
	if info.Name, err = text(c.DeviceName); err != nil {
		return info, 0, err
	}
	// A virtual or integrated device may have no bus address, and an old one no UUID.
	if pci, err := text(c.DevicePCI); err == nil {
		info.PCI = strings.ToLower(pci)
	}
	var uuid [16]byte
	if c.Try(c.DeviceUUID, uintptr(unsafe.Pointer(&uuid)), device) == nil && uuid != [16]byte{} {
		info.UUID = l.runtime.UUID(uuid)
	}
	if err := c.Try(c.DeviceMemory, uintptr(unsafe.Pointer(&info.MemoryBytes)), device); err != nil {
		return info, 0, err
	}
	if err := l.runtime.Inspect(device, &info); err != nil {
		return info, 0, err
	}
	l.addFeatures(&info)
	return info, device, nil
}

// HexUUID writes a UUID in its usual five groups.
func HexUUID(u [16]byte) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
}

// compilerFor returns the compiler, unless it is absent or cannot serve the architecture.
func (l *libraries) compilerFor(arch string) (Compiler, driver.Format, error) {
	if l.compiler.absent != nil {
		return nil, "", l.compiler.absent
	}
	format, err := l.compiler.lib.Target(arch)
	if err != nil {
		return nil, "", unsupported(err)
	}
	return l.compiler.lib, format, nil
}

// addFeatures adds what the optional libraries give, and says what their absence costs.
func (l *libraries) addFeatures(info *driver.Info) {
	offer := func(absent error, features ...driver.Feature) bool {
		if absent == nil {
			info.Features = append(info.Features, features...)
			return true
		}
		if info.Missing == nil {
			info.Missing = map[driver.Feature]string{}
		}
		for _, f := range features {
			info.Missing[f] = status.From(absent).Text
		}
		return false
	}

	_, _, err := l.compilerFor(info.Arch)
	if offer(err, l.vendor.Dialect.Features()...) {
		info.Formats = []driver.Format{driver.FormatGo, l.vendor.Language}
	}
	info.Formats = slices.Concat(info.Formats, l.vendor.Images)

	if offer(l.collectives.absent, driver.FeatureCollectives) {
		info.Collectives = nativeCollectives
		info.Reductions = l.collectives.lib.Common().reductions()
	}
	switch {
	case l.vendor.Symmetric == nil:
	case l.collectives.absent != nil:
		offer(l.collectives.absent, driver.FeatureSymmetric)
	default:
		offer(l.symmetric.absent, driver.FeatureSymmetric)
	}
}
