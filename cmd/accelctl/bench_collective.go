package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/accelkit/accelkit/cmd/accelctl/internal/bench/collective"
	"github.com/accelkit/accelkit/registry"
)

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
	flags.VarP((*zeroOrOne)(&c.Blocking), "blocking", "z", "1 waits for all ranks after each iteration")
}

func (a *app) collectiveCommand(name string) *cobra.Command {
	var (
		address string
		devices int
		config  = collective.Config{Collective: name}
	)
	doc := collective.Report{Collective: name, Ranks: []collective.Rank{}, Results: []collective.Result{}}
	cmd := &cobra.Command{
		Use:     name,
		Short:   "Time and verify " + name + ", with nccl-tests' flags and table",
		Example: fmt.Sprintf("  accelctl bench %s --device cuda -b 8 -e 128M -f 2\n  mpirun -np 8 accelctl bench %[1]s --device cuda", name),
	}
	deviceFlag(cmd, &address)
	sweepFlags(cmd.Flags(), &config)
	cmd.Flags().IntVarP(&devices, "ngpus", "g", 0, "how many of the address's devices to use; 0 is all, or under a launcher one")

	return a.command(cmd, &doc, func(ctx context.Context, _ []string) error {
		a.silenceLaterRanks()
		if err := config.Validate(); err != nil {
			return err
		}
		driver, err := registry.Lookup(address)
		if err != nil {
			return err
		}
		comms, err := collective.Connect(ctx, driver, devices)
		if err != nil {
			return err
		}
		for _, comm := range comms {
			defer func() { _ = comm.Device().Close() }()
		}
		report, err := collective.Run(ctx, config, comms, a.out)
		if doc = *report; err != nil {
			return err
		}
		if wrong := report.Wrong(); wrong > 0 {
			return fmt.Errorf("%d elements of the results were wrong", wrong)
		}
		return nil
	})
}
