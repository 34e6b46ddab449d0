package accel_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/registry"
)

// One goroutine queues for every rank, and only then waits.
func ExampleAllReduce() {
	ctx := context.Background()
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	devs, err := registry.OpenAll(ctx, "sim,devices=3")
	check(err)
	comms, err := accel.NewComms(ctx, devs)
	check(err)

	streams, values := make([]*accel.Stream, len(devs)), make([]*accel.Buffer[float32], len(devs))
	for rank, c := range comms {
		s, err := c.Device().NewStream()
		check(err)
		x, err := accel.Alloc[float32](c.Device(), 2)
		check(err)
		check(x.Write(ctx, s, []float32{1, float32(rank)}))
		check(accel.AllReduce(s, c, x, x, accel.Sum))
		streams[rank], values[rank] = s, x
	}
	for rank, x := range values {
		sums := make([]float32, 2)
		check(x.Read(ctx, streams[rank], sums))
		fmt.Println(sums)
		check(errors.Join(x.Free(), comms[rank].Close(), devs[rank].Close()))
	}
	// Output:
	// [3 3]
	// [3 3]
	// [3 3]
}
