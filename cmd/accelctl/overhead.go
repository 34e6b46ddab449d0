package main

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/accelkit/accelkit/internal/overhead"
)

func (a *app) overheadCommand() *cobra.Command {
	var (
		address, pattern string
		settings         overhead.Settings
	)
	doc := struct {
		Results []overhead.Result `json:"results"`
	}{[]overhead.Result{}}
	cmd := &cobra.Command{
		Use:     "overhead",
		Short:   "Measure calls and copies, through the plugin and in process",
		Example: "  accelctl bench overhead --device sim:0,strict=0",
	}
	deviceFlag(cmd, &address)
	cmd.Flags().StringVar(&pattern, "run", "", "measure only the figures whose names match this `regexp`")
	cmd.Flags().DurationVar(&settings.Time, "time", 300*time.Millisecond, "about how long to sample each figure for")

	return a.command(cmd, &doc, func(ctx context.Context, _ []string) error {
		match, err := regexp.Compile(pattern)
		if err != nil {
			return exitWith(exitBadInput, fmt.Errorf("--run: %w", err))
		}
		settings.Want = match.MatchString
		var rows [][]string
		err = overhead.Measure(ctx, address, settings, func(r overhead.Result) {
			inProcess := "-"
			if r.InProcess != nil {
				inProcess = fmt.Sprintf("%.3f", *r.InProcess)
			}
			fmt.Fprintf(a.log, "measured %s on %s\n", r.Name, r.Device)
			doc.Results = append(doc.Results, r)
			rows = append(rows, []string{r.Device, r.Name, fmt.Sprintf("%.3f", r.Plugin), inProcess, r.Unit})
		})
		if len(rows) > 0 {
			a.table([]string{"DEVICE", "FIGURE", "PLUGIN", "IN PROCESS", "UNIT"}, rows)
		} else if err == nil {
			return exitWith(exitBadInput, fmt.Errorf("no figure matches %q", pattern))
		}
		return err
	})
}
