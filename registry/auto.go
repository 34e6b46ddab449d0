package registry

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/address"
)

const (
	auto = "auto"
	// probeTime bounds one driver's listing, so that a frozen one does not hide the next.
	probeTime = 20 * time.Second
)

// choose returns the first driver, by name, that has a working real device, and that
// device's address. A vendor's own driver comes before a generic one. They are all
// asked at once, since a vendor's library takes a second or two to start.
func choose(ctx context.Context, text string, opts []accel.Option) (*accel.Driver, address.Address, error) {
	type answer struct {
		driver  *accel.Driver
		address address.Address
		generic bool
		err     error
	}
	rest := ""
	if i := strings.IndexAny(text, ":,"); i >= 0 {
		rest = text[i:]
	}
	probing, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	names := Drivers()
	answers := make([]chan answer, len(names))
	for i, name := range names {
		answers[i] = make(chan answer, 1)
		go func() {
			d, a, err := lookup(probing, name+rest, opts)
			var info accel.Info
			if err == nil {
				info, err = firstRealDevice(probing, d)
				a.Device = strconv.Itoa(info.Index)
			}
			answers[i] <- answer{d, a, info.Generic, err}
		}()
	}

	var reasons []string
	var fallback *answer
	for i, name := range names {
		switch got := <-answers[i]; {
		case got.err != nil:
			reasons = append(reasons, name+": "+status.From(got.err).Reason())
		case !got.generic:
			return got.driver, got.address, nil
		case fallback == nil:
			fallback = &got
		}
	}
	if ctx.Err() != nil {
		return nil, address.Address{}, status.From(ctx.Err())
	}
	if fallback != nil {
		return fallback.driver, fallback.address, nil
	}
	if len(reasons) == 0 {
		reasons = []string{"no driver is imported or installed"}
	}
	return nil, address.Address{}, status.Errorf(status.Unavailable, "no driver has a real device (%s)", strings.Join(reasons, "; "))
}

func firstRealDevice(ctx context.Context, d *accel.Driver) (accel.Info, error) {
	infos, err := d.Devices(ctx)
	if err != nil {
		return accel.Info{}, err
	}
	hasCPU := slices.ContainsFunc(infos, func(i accel.Info) bool { return i.CPU })
	infos = slices.DeleteFunc(infos, func(i accel.Info) bool { return i.Simulated || i.CPU })
	working := slices.IndexFunc(infos, func(i accel.Info) bool { return i.Error == "" })
	switch {
	case working >= 0:
		return infos[working], nil
	case len(infos) > 0:
		return accel.Info{}, errors.New(infos[0].Error)
	case hasCPU:
		return accel.Info{}, errors.New("a CPU is used only when named")
	}
	return accel.Info{}, errors.New("simulated devices are used only when named")
}
