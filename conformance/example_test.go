package conformance_test

import (
	"context"
	"fmt"
	"log"
	"regexp"

	"github.com/accelkit/accelkit/conformance"
	_ "github.com/accelkit/accelkit/drivers/sim"
)

func ExampleRun() {
	report, err := conformance.Run(context.Background(), "sim,fault=1:oom",
		conformance.WithRun(regexp.MustCompile("^memory/fill$")))
	if err != nil {
		log.Fatal(err)
	}
	for _, c := range report.Cases {
		fmt.Println(c.Device, c.Name, c.Outcome)
	}
	fmt.Println(report.OK())
	// Output:
	// sim:0 memory/fill pass
	// sim:1 memory/fill fail
	// false
}
