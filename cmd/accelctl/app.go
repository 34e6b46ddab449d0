package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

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

	stdout    io.Writer
	documents map[*cobra.Command]any
	started   bool // the flags were good, and a command began
}

func newApp(stdout, stderr io.Writer) *app {
	return &app{out: stdout, log: stderr, stdout: stdout, documents: map[*cobra.Command]any{}}
}

// command gives cmd its work. document points to the struct that run fills in,
// which --json prints however the command ends; its lists start empty, not nil.
// run's error chooses the exit status by its code, unless exitWith wraps it.
func (a *app) command(cmd *cobra.Command, document any, run func(ctx context.Context, args []string) error) *cobra.Command {
	a.documents[cmd] = document
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if a.started = true; a.json {
			a.out = io.Discard
		}
		return run(cmd.Context(), args)
	}
	return cmd
}

// group makes it an error to run a command that only holds others. Cobra would print help and pass.
func group(cmd *cobra.Command) *cobra.Command {
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var names []string
		for _, sub := range cmd.Commands() {
			names = append(names, sub.Name())
		}
		return fmt.Errorf("name one of %v", names)
	}
	return cmd
}

// deviceFlag adds a --device that must be given.
func deviceFlag(cmd *cobra.Command, address *string) {
	cmd.Flags().StringVar(address, "device", "", "the `address` of a device, or of a driver for all of its devices")
	_ = cmd.MarkFlagRequired("device") // fails only for a flag that does not exist
}

type exitError struct {
	error
	status int
}

func (e exitError) Unwrap() error { return e.error }

// exitWith gives an error its exit status. It returns nil for nil.
func exitWith(status int, err error) error {
	if err == nil {
		return nil
	}
	return exitError{err, status}
}

func (a *app) execute(ctx context.Context, args []string) int {
	root := group(a.rootCommand())
	root.Args = nil // which lets cobra suggest a command for a misspelt one
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON document, however the command ends")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetOut(a.stdout)
	root.SetErr(a.log)
	root.SetArgs(append([]string{}, args...))

	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && ctx.Err() != nil {
		err = exitWith(exitFailed, errors.New("interrupted"))
	}
	if err != nil {
		fmt.Fprintln(a.log, "accelctl:", err)
		if e, ok := errors.AsType[*status.Error](err); ok && e.Advice != "" {
			fmt.Fprintln(a.log, e.Advice)
		}
		if !a.started {
			fmt.Fprintf(a.log, "See '%s --help'.\n", cmd.CommandPath())
			// Cobra stops at the first bad flag, which may come before this one.
			a.json = a.json || slices.Contains(args, "--json") || slices.Contains(args, "--json=true")
		}
	}
	if a.json && (a.started || err != nil) {
		if err := printDocument(a.stdout, a.documents[cmd], err); err != nil {
			fmt.Fprintln(a.log, "accelctl:", err)
			return exitFailed
		}
	}
	return a.exitStatus(err)
}

func (a *app) exitStatus(err error) int {
	chosen, isChosen := errors.AsType[exitError](err)
	switch code := status.Of(err); {
	case err == nil:
		return exitPassed
	case isChosen:
		return chosen.status
	case !a.started || code == status.InvalidArgument:
		return exitBadInput
	case code == status.Unavailable:
		return exitUnavailable
	}
	return exitFailed
}

// printDocument prints a command's document. A failure adds "error", and "status" if it has a code.
func printDocument(w io.Writer, document any, failure error) error {
	fields := map[string]json.RawMessage{}
	var problem struct {
		Error  string        `json:"error,omitempty"`
		Status *status.Error `json:"status,omitempty"`
	}
	if failure != nil {
		problem.Error = failure.Error()
		problem.Status, _ = errors.AsType[*status.Error](failure)
	}
	for _, part := range []any{document, problem} {
		if part == nil {
			continue
		}
		text, err := json.Marshal(part)
		if err == nil {
			err = json.Unmarshal(text, &fields)
		}
		if err != nil {
			return err
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(fields)
}
