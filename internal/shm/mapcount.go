package shm

import (
	"bytes"
	"io"
	"os"
	"strconv"
	"sync"

	"github.com/accelkit/accelkit/accel/status"
)

const (
	// spareMappings is how many of the process's mappings are left to Go's runtime, which
	// crashes if it gets none, and to vendors' libraries.
	spareMappings = 4096
	// largeMapping is the size from which a mapping may take half of the spare ones, so that
	// many small buffers leave room for a stream's staging or another device.
	largeMapping = 1 << 20
	// recountEvery is how many mappings are made between two counts, which are slow.
	recountEvery = 1024
)

// allowance is how many more mappings may be made before they are counted again.
var allowance struct {
	sync.Mutex
	left int
}

// reserveMapping refuses a mapping that would bring the process too near Linux's limit on their number.
func reserveMapping(size int64) error {
	allowance.Lock()
	defer allowance.Unlock()
	if allowance.left > 0 {
		allowance.left--
		return nil
	}
	used, limit, known := countMappings()
	if !known {
		allowance.left = recountEvery
		return nil
	}
	spare := min(spareMappings, limit/4)
	room := limit - used - spare
	if room > 0 || size >= largeMapping && room+spare/2 > 0 {
		allowance.left = min(room-1, recountEvery)
		return nil
	}
	e := status.Errorf(status.OutOfMemory,
		"the process has %d of the %d memory mappings that vm.max_map_count allows, and needs the rest to run", used, limit)
	e.Advice = "Each host buffer takes a mapping. Allocate a few large ones and Slice them, or raise vm.max_map_count with sysctl."
	return e
}

// countMappings returns how many mappings the process has and may have, where the system says.
func countMappings() (used, limit int, known bool) {
	text, err := os.ReadFile("/proc/sys/vm/max_map_count")
	if err != nil {
		return 0, 0, false
	}
	if limit, err = strconv.Atoi(string(bytes.TrimSpace(text))); err != nil {
		return 0, 0, false
	}
	maps, err := os.Open("/proc/self/maps")
	if err != nil {
		return 0, 0, false
	}
	defer maps.Close() //nolint:errcheck // Only read.
	var lines lineCounter
	_, err = io.Copy(&lines, maps)
	return int(lines), limit, err == nil
}

type lineCounter int

func (n *lineCounter) Write(p []byte) (int, error) {
	*n += lineCounter(bytes.Count(p, []byte{'\n'}))
	return len(p), nil
}
