package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/accelkit/accelkit/accel"
)

// symmetric goes through every operation on symmetric memory with a rank that is
// its own peer, which is all that a machine with one device can do.
func symmetric(ctx context.Context, address string) error {
	s, err := open(ctx, address, accel.FeatureSymmetric)
	if err != nil {
		return err
	}
	defer func() { _ = s.Device().Close() }()
	comms, err := accel.NewComms(ctx, []*accel.Device{s.Device()})
	if err != nil {
		return err
	}
	comm := comms[0]
	data, err := accel.AllocSymmetric[int32](ctx, comm, 8)
	if err != nil {
		return err
	}
	signal, err := accel.AllocSymmetric[uint64](ctx, comm, 1)
	if err != nil {
		return err
	}
	part := func(i int) *accel.Buffer[int32] { return data.Slice(2*i, 2*i+2) }
	got, count := make([]int32, 8), make([]uint64, 1)
	if err := errors.Join(
		data.Write(ctx, s, []int32{3, 7, 0, 0, 0, 0, 0, 0}),
		signal.Fill(s, 0),
		accel.SymmetricBarrier(s, comm),
		accel.Put(s, comm, part(1), part(0), 0),
		accel.SymmetricBarrier(s, comm),
		accel.PutSignal(s, comm, part(2), part(1), 0, signal, accel.SignalSet, 40),
		accel.WaitSignal(s, comm, signal, accel.Equal, 40),
		accel.Get(s, comm, part(3), part(2), 0),
		accel.Signal(s, comm, 0, signal, accel.SignalAdd, 2),
		accel.WaitSignal(s, comm, signal, accel.GreaterOrEqual, 42),
		data.Read(ctx, s, got),
		signal.Read(ctx, s, count),
	); err != nil {
		return err
	}
	if want := []int32{3, 7, 3, 7, 3, 7, 3, 7}; !slices.Equal(got, want) || count[0] != 42 {
		return fmt.Errorf("the data is %v and the signal %d; they should be %v and 42", got, count[0], want)
	}
	fmt.Println("put, put with signal, get, signal, wait and barrier are right on one rank")
	return nil
}
