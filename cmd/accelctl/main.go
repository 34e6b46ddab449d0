// Command accelctl lists, diagnoses, tests and benchmarks accelerators.
//
// It holds flags and printing only; the work is done by the packages that it calls.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	_ "github.com/accelkit/accelkit/drivers/cuda"
	_ "github.com/accelkit/accelkit/drivers/hip"
	_ "github.com/accelkit/accelkit/drivers/mlu"
	_ "github.com/accelkit/accelkit/drivers/sim"
	"github.com/accelkit/accelkit/internal/collbench"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the program at once
	os.Exit(newApp(os.Stdout, os.Stderr).execute(ctx, os.Args[1:]))
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "accelctl",
		Short: "List, diagnose, test and benchmark accelerators",
		Long: `List, diagnose, test and benchmark accelerators.

A device's address is driver[:index or uuid][,key=value]..., such as cuda:0 or
sim,devices=8. Without an index it means all of that driver's devices.

Exit status: 0 passed; 1 found a failure, or was interrupted; 2 bad flags or
input; 3 nothing to run on.`,
	}
	root.AddCommand(
		a.devicesCommand(),
		a.doctorCommand(),
		a.explainCommand(),
		a.compileCommand(),
		a.conformanceCommand(),
		a.benchCommand(),
		a.stressCommand(),
		a.checkCommand(),
		a.versionCommand(),
	)
	return root
}

func (a *app) benchCommand() *cobra.Command {
	bench := group(&cobra.Command{Use: "bench", Short: "Measure a device or its collectives"})
	bench.AddCommand(a.overheadCommand())
	for _, name := range collbench.Collectives() {
		bench.AddCommand(a.collectiveCommand(name))
	}
	return bench
}
