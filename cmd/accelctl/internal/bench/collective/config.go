// Package collective times and verifies collectives as nccl-tests does, on any driver.
//
// Every rank runs the same sweep, whether it is a goroutine beside the others or
// a process under a launcher. The results are printed in nccl-tests' own
// layout, which health checks parse.
package collective

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/collective/ranks"
)

// Config has the values of nccl-tests' flags.
type Config struct {
	// Collective is one of [Collectives].
	Collective string
	// Sizes run from MinBytes to MaxBytes, times StepFactor if that is above 1, or else plus StepBytes.
	MinBytes, MaxBytes, StepBytes int64
	StepFactor                    int
	// Each of Iters and Warmup iterations queues Aggregate operations.
	Iters, Warmup, Aggregate int
	// Cycles is how often the sweep runs. 0 is until interrupted, and the report
	// then keeps only the last whole sweep, what followed it, and wrong results.
	Cycles int
	// Checks is how many verified runs follow the timed ones.
	Checks int
	// Op, Type and Root are as nccl-tests spells them, and may be "all".
	Op, Type, Root string
	Blocking       Blocking
	// Threads is how many equal groups this process's ranks are said to be in. Each rank has a goroutine regardless.
	Threads int
	// GraphLaunches, if not 0, is how often one graph of all the timed iterations is replayed.
	GraphLaunches int
	Average       Average
	// CPUTime puts the time that queueing takes in the table, in place of the operation's.
	CPUTime bool
	// MinBusBW, if not nil, is the average bus bandwidth to expect, in 10^9 bytes a second.
	MinBusBW *float64
	// Timeout bounds the work on one size; 0 is no bound.
	Timeout time.Duration
}

// Blocking is when a rank waits for its work. The values are those of nccl-tests' -z.
type Blocking int

// The ways to block.
const (
	NonBlocking          Blocking = iota
	BarrierEachOperation          // waits for each operation, and for the other ranks
	WaitEachOperation             // waits for each operation
	BarrierEachIteration          // waits for each iteration, and then, untimed, for the other ranks
)

// Average is how the ranks' times become one. The values are those of nccl-tests' -a.
type Average int

// The averages.
const (
	FirstRank Average = iota
	Mean
	Fastest
	Slowest
)

// of combines the ranks' times.
func (a Average) of(times []float64) (result float64) {
	switch a {
	case FirstRank:
		return times[0]
	case Fastest:
		return slices.Min(times)
	case Slowest:
		return slices.Max(times)
	default:
		for _, t := range times {
			result += t / float64(len(times))
		}
		return result
	}
}

// maxRecorded is the most operations in one graph, which bounds its memory.
const maxRecorded = 1 << 16

const all = "all"

var (
	opNames = []string{"sum", "prod", "max", "min", "avg"}
	ops     = map[string]accel.Op{"sum": accel.Sum, "prod": accel.Prod, "max": accel.Max, "min": accel.Min, "avg": accel.Avg}
)

// Collectives returns the names of the operations that can be timed.
func Collectives() []string { return slices.Sorted(maps.Keys(collectives)) }

func invalid(format string, args ...any) error {
	return status.Errorf(status.InvalidArgument, format, args...)
}

// Validate finds what is wrong with the flags, as far as can be told without the number of ranks.
func (c Config) Validate() error {
	switch {
	case c.MinBytes < 0 || c.MinBytes > c.MaxBytes:
		return invalid("--minbytes is %d, and must be from 0 to --maxbytes, which is %d", c.MinBytes, c.MaxBytes)
	case c.StepFactor < 0:
		return invalid("--stepfactor is %d, and must be at least 2, or 1 for none", c.StepFactor)
	case c.StepFactor <= 1 && c.StepBytes < 1 && c.MinBytes < c.MaxBytes:
		return invalid("--stepbytes must be at least 1")
	case c.Iters < 1 || c.Aggregate < 1:
		return invalid("--iters and --agg_iters must be at least 1")
	case c.Warmup < 0 || c.Cycles < 0 || c.Checks < 0 || c.Timeout < 0:
		return invalid("--warmup_iters, --run_cycles, --check and --timeout cannot be negative")
	case c.Threads < 1:
		return invalid("--nthreads must be at least 1")
	case c.Average < FirstRank || c.Average > Slowest:
		return invalid("--average is %d, and must be from 0 to 3", c.Average)
	case c.GraphLaunches < 0:
		return invalid("--cudagraph cannot be negative")
	case c.GraphLaunches > 0 && c.Blocking != NonBlocking:
		return invalid("--cudagraph is unsupported with --blocking: a graph cannot wait for the host")
	case c.GraphLaunches > 0 && c.Iters > maxRecorded/c.Aggregate:
		return invalid("with --cudagraph, --iters times --agg_iters can be at most %d", maxRecorded)
	}
	if _, known := collectives[c.Collective]; !known {
		return invalid("the collective is %q, and must be one of %s", c.Collective, strings.Join(Collectives(), ", "))
	}
	if _, err := choose("--op", c.Op, opNames); err != nil {
		return err
	}
	if _, err := choose("--datatype", c.Type, typeNames()); err != nil {
		return err
	}
	if c.Root == all {
		return nil
	}
	_, err := c.roots(math.MaxInt32)
	return err
}

func choose(flag, name string, names []string) ([]string, error) {
	switch {
	case name == all:
		return names, nil
	case slices.Contains(names, name):
		return []string{name}, nil
	}
	return nil, invalid("%s is %q, and must be one of %s or all", flag, name, strings.Join(names, ", "))
}

func (c Config) roots(size int) ([]int, error) {
	if c.Root == all {
		return ranks.All(size), nil
	}
	root, err := strconv.Atoi(c.Root)
	switch {
	case err != nil || root < 0:
		return nil, invalid("--root is %q, and must be a rank or all", c.Root)
	case root >= size:
		return nil, invalid("--root is %d, but there are only %d ranks", root, size)
	}
	return []int{root}, nil
}

func (c Config) sizes() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for size := c.MinBytes; yield(size); {
			switch factor := int64(c.StepFactor); {
			case size == c.MaxBytes:
				return
			case factor > 1 && size <= c.MaxBytes/factor:
				size = max(size*factor, 1)
			case factor <= 1 && size <= c.MaxBytes-c.StepBytes:
				size += c.StepBytes
			default:
				return
			}
		}
	}
}

func (c Config) step() string {
	if c.StepFactor > 1 {
		return fmt.Sprintf("%d(factor)", c.StepFactor)
	}
	return fmt.Sprintf("%d(bytes)", c.StepBytes)
}
