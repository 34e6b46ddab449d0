package opencl

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"github.com/hashicorp/go-hclog"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/backend/engine"
	"github.com/accelkit/accelkit/internal/native"
	"github.com/accelkit/accelkit/internal/plugin/activity"
)

// platform is one OpenCL runtime behind the loader.
type platform struct {
	id            uintptr
	name, version string
	quirks        quirks
	devices       []*device
	// err is why its devices could not be listed.
	err error
}

// loader implements engine.Runtime.
type loader struct {
	*api
	log hclog.Logger
	// Count sets these. devices has those that the driver can use, in the order of their indexes.
	platforms []*platform
	devices   []*device
}

func loadRuntime(o driver.Options) (*loader, error) {
	defer native.KeepSignalHandlers()()
	a := &api{Library: engine.Library{Statuses: clStatus}}
	return &loader{api: a, log: o.Logger}, a.Load(loaderSearch(o), a.symbols(), nil, nil)
}

// list calls a function that fills an array of objects, once it has said how many there are.
func (a *api) list(f native.Func, none int, asked ...uintptr) ([]uintptr, error) {
	count := new(uint32)
	var pinner runtime.Pinner // which also keeps these off the stack
	defer pinner.Unpin()
	pinner.Pin(count)
	number := f.Call(slices.Concat(asked, []uintptr{0, 0, uintptr(unsafe.Pointer(count))})...)
	if number == none {
		return nil, nil
	} else if number != 0 || *count == 0 {
		return nil, a.Check(f, number)
	}
	objects := make([]uintptr, *count)
	pinner.Pin(&objects[0])
	return objects, a.Try(f, slices.Concat(asked, []uintptr{uintptr(*count), uintptr(unsafe.Pointer(&objects[0])), 0})...)
}

// Count finds the devices. It skips a platform that fails, and says why only if no other has a device.
func (l *loader) Count() (int, error) {
	defer native.KeepSignalHandlers()()
	ids, err := l.list(l.getPlatforms, errorPlatformNotFound)
	if err != nil {
		return 0, err
	}
	if len(ids) == 0 {
		return 0, clStatus.Errorf(errorPlatformNotFound, "")
	}
	var reasons []string
	for _, id := range ids {
		p := l.findDevices(id)
		l.platforms = append(l.platforms, p)
		for _, d := range p.devices {
			if d.unusable == "" {
				l.devices = append(l.devices, d)
			}
		}
		if reasons = append(reasons, p.name+": "+p.summary()); p.err != nil {
			l.log.Debug("passing over an OpenCL platform", "platform", p.name, "error", p.err)
		}
	}
	if len(l.devices) == 0 {
		err := status.Errorf(status.Unavailable, "no OpenCL platform has a device that can be used (%s)", strings.Join(reasons, "; "))
		err.Advice = runtimeAdvice
		return 0, err
	}
	slices.SortStableFunc(l.devices, func(a, b *device) int { return cmp.Compare(a.class, b.class) })
	assignUUIDs(l.devices)
	return len(l.devices), nil
}

func (l *loader) findDevices(id uintptr) *platform {
	query := l.newQuery(l.getPlatformInfo, id)
	p := &platform{id: id, name: cmp.Or(query.text(platformName), "a platform with no name"), version: query.text(platformVersion)}
	p.quirks = quirksOf(p)
	defer activity.Begin("asking the OpenCL platform " + p.name + " for its devices")()
	ids, err := l.list(l.getDevices, errorDeviceNotFound, id, typeAll)
	if p.err = cmp.Or(query.err, err); p.err != nil {
		return p
	}
	for _, id := range ids {
		p.devices = append(p.devices, l.inspect(p, id))
	}
	return p
}

// summary says what a platform has, or why it has nothing.
func (p *platform) summary() string {
	if p.err != nil {
		return status.From(p.err).Reason()
	}
	var names []string
	for _, d := range p.devices {
		if d.unusable == "" {
			names = append(names, d.info.Name)
		} else {
			names = append(names, fmt.Sprintf("%s, left out because %s", d.info.Name, d.unusable))
		}
	}
	return cmp.Or(strings.Join(names, "; "), "no device")
}

func (l *loader) Describe(ordinal int) (driver.Info, error) {
	d := l.devices[ordinal]
	return d.info, d.err
}
