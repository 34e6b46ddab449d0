package overhead

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/accelkit/accelkit/accel"
)

// idleLoad samples the processor time that the program and the driver's process take while nothing is queued.
func idleLoad(fx *fixture) func() float64 {
	const window = 500 * time.Millisecond
	pids := map[int]struct{}{os.Getpid(): {}, fx.dev.PID(): {}}
	total := func() (sum time.Duration) {
		for pid := range pids {
			used, err := processorTime(pid)
			fx.check(err)
			sum += used
		}
		return sum
	}
	return func() float64 {
		before := total()
		time.Sleep(window)
		return max(0, 100*float64(total()-before)/float64(window))
	}
}

// processorTime sums a process's threads, whose schedstat counts nanoseconds where stat counts ticks of 10 ms.
func processorTime(pid int) (total time.Duration, err error) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid)) // the pattern is well formed
	if len(threads) == 0 {
		return 0, fmt.Errorf("this system has no /proc/%d/task/*/schedstat to measure an idle device by", pid)
	}
	for _, path := range threads {
		var used time.Duration
		if text, err := os.ReadFile(path); err == nil { // or the thread has just ended
			if _, err := fmt.Sscan(string(text), &used); err != nil {
				return 0, err
			}
		}
		total += used
	}
	return total, nil
}

// noProcessorTime says why processorTime does not work on this system, or returns "".
func noProcessorTime(accel.Info) string {
	if _, err := processorTime(os.Getpid()); err != nil {
		return err.Error()
	}
	return ""
}
