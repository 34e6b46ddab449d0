package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/accelkit/accelkit/accel/job"
	"github.com/accelkit/accelkit/accel/status"
)

// The exit statuses.
const (
	exitPassed      = 0
	exitFailed      = 1 // found a failure, or was interrupted
	exitBadInput    = 2
	exitUnavailable = 3 // nothing to run on
)

// app is one run of accelctl.
type app struct {
	// out takes a command's results as text. Under --json it discards them, and
	// the command's document is printed in their place. log takes progress.
	out, log io.Writer
	json     bool

	stdout    *checkedWriter
	documents map[*cobra.Command]any
	started   bool // the flags were good, and a command began
}

func newApp(stdout, stderr io.Writer) *app {
	checked := &checkedWriter{Writer: stdout}
	return &app{out: checked, log: stderr, stdout: checked, documents: map[*cobra.Command]any{}}
}

// command gives cmd its work. document points to the struct that run fills in,
// which --json prints however the command ends; its lists start empty, not nil.
// run's error chooses the exit status by its code, unless badInput wraps it.
func (a *app) command(cmd *cobra.Command, document any, run func(ctx context.Context, args []string) error) *cobra.Command {
	a.documents[cmd] = document
	if cmd.Args == nil {
		cmd.Args = onlyFlags
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if a.started = true; a.json {
			a.out = io.Discard
		}
		return run(cmd.Context(), args)
	}
	return cmd
}

// silenceLaterRanks discards the stdout of every rank but the first, so that one
// job gives one table or document. It reports whether this process is such a rank.
func (a *app) silenceLaterRanks() (silent bool) {
	place, err := job.Current() // the command's own work meets the error too
	if silent = err == nil && place.Rank != 0; silent {
		a.stdout.Writer = io.Discard
	}
	return silent
}

func (a *app) execute(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(append([]string{}, negativeStatusLast(args)...)) // nil would mean os.Args
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && a.started && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	failure := failureOf(err)
	if err != nil {
		fmt.Fprintln(a.log, "accelctl:", failure.Error)
		if failure.Status != nil && failure.Status.Advice != "" {
			fmt.Fprintln(a.log, failure.Status.Advice)
		}
	}
	if err != nil && !a.started {
		fmt.Fprintf(a.log, "See '%s --help'.\n", cmd.CommandPath())
		// Cobra stops at the first bad flag, which may come before --json.
		lenient := pflag.NewFlagSet("", pflag.ContinueOnError)
		lenient.ParseErrorsAllowlist.UnknownFlags, lenient.Usage = true, func() {}
		lenient.AddFlagSet(root.PersistentFlags())
		_ = lenient.Parse(args) // the first error has been told
	}
	var unwritten error
	if a.json && (a.started || err != nil) {
		unwritten = printDocument(a.stdout, a.documents[cmd], failure)
	}
	if unwritten = cmp.Or(unwritten, a.stdout.err); unwritten != nil {
		fmt.Fprintln(a.log, "accelctl:", unwritten)
		return exitFailed
	}
	return a.exitStatus(err)
}

type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

// badInput gives an error the exit status for bad flags or input. It returns nil for nil.
func badInput(err error) error {
	if err == nil {
		return nil
	}
	return inputError{err}
}

func (a *app) exitStatus(err error) int {
	if err == nil {
		return exitPassed
	}
	if _, bad := errors.AsType[inputError](err); bad || !a.started {
		return exitBadInput
	}
	switch e := status.From(err); {
	case e.Code == status.Unavailable:
		return exitUnavailable
	// What a vendor's library calls invalid is a call of ours, and not the user's input.
	case (e.Code == status.InvalidArgument || e.Code == status.InvalidUsage) && e.Family == "":
		return exitBadInput
	}
	return exitFailed
}

// failure is what an error adds to a command's document.
type failure struct {
	Error  string        `json:"error,omitempty"`
	Status *status.Error `json:"status,omitempty"`
}

// failureOf leaves out the call site, which is a line of accelctl and would read as one of the user's.
func failureOf(err error) failure {
	if err == nil {
		return failure{}
	}
	e, ok := errors.AsType[*status.Error](err)
	if !ok {
		return failure{Error: err.Error()}
	}
	bare := *e
	bare.Site = status.Site{}
	return failure{strings.Replace(err.Error(), e.Error(), bare.Error(), 1), &bare}
}
