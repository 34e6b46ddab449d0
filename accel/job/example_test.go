package job_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/job"
	_ "github.com/accelkit/accelkit/drivers/sim"
	"github.com/accelkit/accelkit/registry"
)

// Run alone, as here, a program is a job of one rank.
func ExampleOpen() {
	ctx := context.Background()
	driver, err := registry.Lookup("sim")
	if err != nil {
		log.Fatal(err)
	}
	dev, comm, err := job.Open(ctx, driver)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = dev.Close() }()

	s, _ := dev.NewStream()
	ones, _ := accel.Alloc[int32](dev, 1)
	total := make([]int32, 1)
	err = errors.Join(ones.Fill(s, 1), accel.AllReduce(s, comm, ones, ones, accel.Sum), ones.Read(ctx, s, total))
	fmt.Println("rank", comm.Rank(), "on", dev.Info().ID, "counts", total[0], err)
	// Output: rank 0 on sim:0 counts 1 <nil>
}
