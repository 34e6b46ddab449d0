package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/job/mpi"
	"github.com/accelkit/accelkit/accel/status"
)

type statusRow struct {
	Family string `json:"family"`
	status.Row
}

func (a *app) explainCommand() *cobra.Command {
	doc := struct {
		Statuses []statusRow `json:"statuses"`
	}{[]statusRow{}}
	cmd := &cobra.Command{
		Use:     "explain [FAMILY [NUMBER or NAME]]",
		Short:   "Say what a vendor's status means, and what to do about it",
		Example: "  accelctl explain cuda 700\n  accelctl explain nccl ncclRemoteError\n  accelctl explain opencl -5\n  accelctl explain hip",
		Args:    cobra.MaximumNArgs(2),
	}
	return a.command(cmd, &doc, func(ctx context.Context, args []string) error {
		families, err := findFamilies(a.families(ctx), args)
		if err != nil {
			return err
		}
		for _, table := range families {
			rows, err := findRows(&table, args)
			if err != nil {
				return err
			}
			for _, row := range rows {
				doc.Statuses = append(doc.Statuses, statusRow{table.Family, row})
			}
		}
		a.printStatuses(len(args), families, doc.Statuses)
		return ctx.Err()
	})
}

// negativeStatusLast moves a negative number among explain's arguments to where it is not taken for a flag.
func negativeStatusLast(args []string) []string {
	at := slices.IndexFunc(args, regexp.MustCompile(`^-\d+$`).MatchString)
	if at < 0 || !slices.Contains(args[:at], "explain") || slices.Contains(args, "--") {
		return args
	}
	return slices.Concat(args[:at], args[at+1:], []string{"--", args[at]})
}

// families returns every status table that a driver or a library of ours has.
func (a *app) families(ctx context.Context) []status.Table {
	tables := mpi.Families()
	for _, answer := range askDrivers(ctx, "", driverTimeout, (*accel.Driver).Describe) {
		if answer.Err != nil {
			fmt.Fprintf(a.log, "the %s driver's statuses are left out: %s\n", answer.Driver, status.From(answer.Err).Reason())
		}
		tables = append(tables, answer.Result.Families...)
	}
	slices.SortStableFunc(tables, func(x, y status.Table) int { return strings.Compare(x.Family, y.Family) })
	return slices.CompactFunc(tables, func(x, y status.Table) bool { return x.Family == y.Family })
}

func findFamilies(all []status.Table, args []string) ([]status.Table, error) {
	if len(args) == 0 {
		return all, nil
	}
	var names []string
	for i, table := range all {
		if strings.EqualFold(table.Family, strings.TrimSpace(args[0])) {
			return all[i : i+1], nil
		}
		names = append(names, table.Family)
	}
	return nil, status.Errorf(status.InvalidArgument, "%q is not a status family; the families are %s", args[0], strings.Join(names, ", "))
}

func findRows(table *status.Table, args []string) ([]status.Row, error) {
	if len(args) < 2 {
		return table.Rows, nil
	}
	want := strings.TrimSpace(args[1])
	digits, base := want, 10
	if hex, ok := strings.CutPrefix(strings.ToLower(want), "0x"); ok {
		digits, base = hex, 16
	}
	if number, err := strconv.ParseInt(digits, base, 64); err == nil {
		return []status.Row{table.Lookup(int(number))}, nil
	}
	if i := slices.IndexFunc(table.Rows, func(row status.Row) bool { return strings.EqualFold(row.Name, want) }); i >= 0 {
		return table.Rows[i : i+1], nil
	}
	return nil, status.Errorf(status.InvalidArgument, "%s has no status %q; accelctl explain %[1]s lists them", table.Family, want)
}

func (a *app) printStatuses(args int, families []status.Table, statuses []statusRow) {
	var rows [][]string
	switch args {
	case 0:
		for _, table := range families {
			rows = append(rows, []string{table.Family, strconv.Itoa(len(table.Rows))})
		}
		a.table([]string{"FAMILY", "STATUSES"}, rows)
	case 1:
		for _, s := range statuses {
			rows = append(rows, []string{strconv.Itoa(s.Number), s.Name, s.Code.String(), flagsOf(s.Row), s.Text, s.Advice})
		}
		a.table([]string{"NUMBER", "NAME", "CODE", "FLAGS", "MEANING", "ADVICE"}, rows)
	default:
		s := statuses[0]
		if s.Name == "" {
			s.Text = "the table does not list this number, so it counts as a failure"
		}
		fmt.Fprintln(a.out, strings.TrimSpace(fmt.Sprintf("%s %d %s", s.Family, s.Number, s.Name)))
		for _, line := range [][2]string{{"code", s.Code.String()}, {"flags", flagsOf(s.Row)}, {"meaning", s.Text}, {"advice", s.Advice}} {
			if line[1] != "" {
				fmt.Fprintf(a.out, "  %-8s %s\n", line[0]+":", line[1])
			}
		}
	}
}

func flagsOf(row status.Row) string {
	switch {
	case row.Fatal:
		return "fatal"
	case row.Transient:
		return "transient"
	}
	return ""
}
