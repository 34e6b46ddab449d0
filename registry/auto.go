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
// device's address. They are all asked at once, since a vendor's library takes
// a second or two to start.
func choose(ctx context.Context, text string, opts []accel.Option) (*accel.Driver, address.Address, error) {
	type answer struct {
		driver  *accel.Driver
		address address.Address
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
			if err == nil {
				a.Device, err = firstRealDevice(probing, d)
			}
			answers[i] <- answer{d, a, err}
		}()
	}

	var reasons []string
	for i, name := range names {
		got := <-answers[i]
		if got.err == nil {
			return got.driver, got.address, nil
		}
		reasons = append(reasons, name+": "+status.From(got.err).Reason())
	}
	if ctx.Err() != nil {
		return nil, address.Address{}, status.From(ctx.Err())
	}
	if len(reasons) == 0 {
		reasons = []string{"no driver is imported or installed"}
	}
	return nil, address.Address{}, status.Errorf(status.Unavailable, "no driver has a real device (%s)", strings.Join(reasons, "; "))
}

func firstRealDevice(ctx context.Context, d *accel.Driver) (index string, err error) {
	infos, err := d.Devices(ctx)
	if err != nil {
		return "", err
	}
	infos = slices.DeleteFunc(infos, func(i accel.Info) bool { return i.Simulated })
	if len(infos) == 0 {
		return "", errors.New("simulated devices are used only when named")
	}
	working := slices.IndexFunc(infos, func(i accel.Info) bool { return i.Error == "" })
	if working < 0 {
		return "", errors.New(infos[0].Error)
	}
	return strconv.Itoa(infos[working].Index), nil
}
