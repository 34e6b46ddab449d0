package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/accelkit/accelkit/cmd/accelctl/internal/bench/collective"
)

// sweepFlags adds nccl-tests' flags, but for --ngpus.
func sweepFlags(flags *pflag.FlagSet, c *collective.Config) {
	flags.SortFlags = false
	c.MinBytes, c.MaxBytes, c.StepBytes = 32<<20, 32<<20, 1<<20
	flags.VarP((*sizeFlag)(&c.MinBytes), "minbytes", "b", "the first size")
	flags.VarP((*sizeFlag)(&c.MaxBytes), "maxbytes", "e", "the last size")
	flags.VarP((*sizeFlag)(&c.StepBytes), "stepbytes", "i", "what to add to the size at each step")
	flags.IntVarP(&c.StepFactor, "stepfactor", "f", 0, "what to multiply the size by instead")
	flags.IntVarP(&c.Iters, "iters", "n", 20, "timed iterations of each size")
	flags.IntVarP(&c.Warmup, "warmup_iters", "w", 1, "untimed iterations before those")
	flags.IntVarP(&c.Aggregate, "agg_iters", "m", 1, "operations in each iteration")
	flags.IntVarP(&c.Cycles, "run_cycles", "N", 1, "how often to run the sweep; 0 is until interrupted")
	flags.StringVarP(&c.Op, "op", "o", "sum", "sum, prod, max, min, avg or all")
	flags.StringVarP(&c.Type, "datatype", "d", "float", "int8, uint8, int32, uint32, int64, uint64, half, float, double, bfloat16 or all")
	flags.StringVarP(&c.Root, "root", "r", "0", "the root's rank, or all")
	flags.IntVarP(&c.Checks, "check", "c", 1, "verified runs of each size; 0 only times")
	flags.VarP((*secondsFlag)(&c.Timeout), "timeout", "T", "how long each size may take; 0 is no limit")
	flags.VarP((*blockingFlag)(&c.Blocking), "blocking", "z", "1 waits for all ranks after each operation, 2 only for this one, and 3 for all after each iteration, untimed")
	flags.IntVarP(&c.Threads, "nthreads", "t", 1, "multiplies --ngpus, which is then 1 unless given")
	flags.IntVarP(&c.GraphLaunches, "cudagraph", "G", 0, "record the timed iterations as a graph, and replay it so often")
	flags.IntVarP((*int)(&c.Average), "average", "a", int(collective.Mean), "whose time to report: 0 is rank 0's, 1 the mean, 2 the least and 3 the most")
	flags.VarP((*zeroOrOne)(&c.CPUTime), "report_cputime", "C", "1 prints the time to queue an operation in place of the time to run it")
	flags.VarP(new(zeroOrOne), "parallel_init", "p", "has no effect: ranks always join in parallel")
	for _, f := range []fixedFlag{
		{"local_register", "R", "0", "registering buffers"},
		{"stream_null", "y", "0", "the null stream"},
		{"report_timestamps", "S", "0", "a column of timestamps"},
		{"cta_policy", "x", "0", "a CTA policy"},
		{"device_implementation", "D", "0", "NCCL's device API"},
		{"device_cta_count", "V", "16", "NCCL's device API"},
		{"memory", "M", "0", "a report of memory use"},
		{"unalign", "u", "0", "misaligning buffers"},
		{"per_iter_timing", "I", "0", "timing each iteration"},
		{"per_iter_skip", "K", "0", "timing each iteration"},
		{"output_file", "J", "", "nccl-tests' JSON file (see --json)"},
	} {
		flags.VarP(f, f.name, f.short, "only the default: "+f.feature+" is unsupported")
	}
}

// fixedFlag is a flag of nccl-tests that is accepted only with its default value, which scripts often spell out.
type fixedFlag struct{ name, short, value, feature string }

func (f fixedFlag) Type() string   { return "value" }
func (f fixedFlag) String() string { return f.value }

func (f fixedFlag) Set(text string) error {
	if text != f.value {
		return fmt.Errorf("%s is unsupported", f.feature)
	}
	return nil
}

// blockingFlag is nccl-tests' -z. It also takes true and false, for 1 and 0.
type blockingFlag collective.Blocking

func (b *blockingFlag) Type() string   { return "0|1|2|3" }
func (b *blockingFlag) String() string { return strconv.Itoa(int(*b)) }

func (b *blockingFlag) Set(text string) error {
	if on := new(zeroOrOne); on.Set(text) == nil {
		text = on.String()
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > int(collective.BarrierEachIteration) {
		return errors.New("it must be 0, 1, 2 or 3")
	}
	*b = blockingFlag(n)
	return nil
}

// expectedBandwidth returns the value of NCCL_TESTS_MIN_BW, or nil if it has none.
func expectedBandwidth() (expected *float64, err error) {
	if text := strings.TrimSpace(os.Getenv("NCCL_TESTS_MIN_BW")); text != "" {
		value, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(value) {
			return nil, fmt.Errorf("NCCL_TESTS_MIN_BW is %q, and must be a number of GB/s", text)
		}
		expected = &value
	}
	return expected, nil
}
