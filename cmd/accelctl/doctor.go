package main

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/diagnose"
)

type driverCheck struct {
	Driver string `json:"driver"`
	// Absent means that the machine has none of this driver's devices, which is no failure unless it was named.
	Absent bool `json:"absent"`
	accel.Check
}

func (a *app) doctorCommand() *cobra.Command {
	var address string
	timeout := 2 * driverTimeout
	doc := struct {
		Checks []driverCheck `json:"checks"`
	}{[]driverCheck{}}
	cmd := &cobra.Command{Use: "doctor", Short: "Find why a driver does not see its devices, and run a kernel on each that it does"}
	cmd.Flags().Var((*addressFlag)(&address), "device", "examine only the driver or device at this address, and fail if it is absent")
	cmd.Flags().Var((*durationFlag)(&timeout), "timeout", "how long each step may take")

	return a.command(cmd, &doc, func(ctx context.Context, _ []string) error {
		// Each step has its own timeout and the whole has none, since the number of steps depends on the devices.
		answers := askDrivers(ctx, address, math.MaxInt64, func(d *accel.Driver, ctx context.Context) (diagnose.Findings, error) {
			return diagnose.Examine(ctx, d, timeout)
		})
		if err := ctx.Err(); err != nil {
			return err
		}
		var faulty []string
		for _, answer := range answers {
			if answer.Err != nil {
				return answer.Err
			}
			findings := answer.Result
			for _, check := range findings.Checks {
				doc.Checks = append(doc.Checks, driverCheck{answer.Driver, findings.Absent, check})
			}
			a.printFindings(answer.Driver, findings, address != "")
			switch {
			case findings.Absent && address != "":
				return status.Errorf(status.Unavailable, "this machine has no device for %s", address)
			case !findings.Absent && !findings.Passed():
				faulty = append(faulty, answer.Driver)
			}
		}
		if len(faulty) > 0 {
			return fmt.Errorf("checks failed for %s", strings.Join(faulty, ", "))
		}
		return nil
	})
}

func (a *app) printFindings(driver string, f diagnose.Findings, named bool) {
	if f.Absent && !named {
		fmt.Fprintf(a.out, "%s: no devices here; accelctl doctor --device %[1]s says what was tried\n", driver)
		return
	}
	fmt.Fprintf(a.out, "%s:\n", driver)
	for _, check := range f.Checks {
		verdict := "FAIL"
		if check.OK && check.Advice != "" {
			verdict = "note"
		} else if check.OK {
			verdict = "ok"
		}
		fmt.Fprintf(a.out, "  %-4s  %s: %s\n", verdict, check.Name, check.Detail)
		if check.Advice != "" {
			fmt.Fprintf(a.out, "        %s\n", check.Advice)
		}
	}
}
