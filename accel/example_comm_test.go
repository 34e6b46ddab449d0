package accel_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"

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

// Requests share the ranks. Each has streams and buffers of its own.
func ExampleQueueAll() {
	ctx := context.Background()
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	devs, err := registry.OpenAll(ctx, "sim,devices=2")
	check(err)
	comms, err := accel.NewComms(ctx, devs)
	check(err)

	sums := make([]int32, 4)
	var requests sync.WaitGroup
	for request := range sums {
		requests.Go(func() {
			var streams []*accel.Stream
			var values []*accel.Buffer[int32]
			for _, dev := range devs {
				s, err := dev.NewStream()
				check(err)
				x, err := accel.Alloc[int32](dev, 1)
				check(err)
				check(x.Fill(s, int32(request)))
				streams, values = append(streams, s), append(values, x)
			}
			check(accel.QueueAll(ctx, comms, func(c *accel.Comm) error {
				s, x := streams[c.Rank()], values[c.Rank()]
				return accel.AllReduce(s, c, x, x, accel.Sum)
			}))
			for rank, x := range values {
				check(x.Read(ctx, streams[rank], sums[request:][:1]))
				check(errors.Join(x.Free(), streams[rank].Close()))
			}
		})
	}
	requests.Wait()
	fmt.Println(sums)
	for rank, dev := range devs {
		check(errors.Join(comms[rank].Close(), dev.Close()))
	}
	// Output: [0 2 4 6]
}
