// Search finds the vectors nearest to a query, with two Go kernels on any device.
//
//	go run ./examples/search -device sim:0
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"math"

	"github.com/accelkit/accelkit/accel"
	"github.com/accelkit/accelkit/accel/kernel"
	_ "github.com/accelkit/accelkit/drivers/cuda"
	_ "github.com/accelkit/accelkit/drivers/hip"
	_ "github.com/accelkit/accelkit/drivers/mlu"
	_ "github.com/accelkit/accelkit/drivers/opencl"
	_ "github.com/accelkit/accelkit/drivers/sim"
	"github.com/accelkit/accelkit/examples/kernels"
	"github.com/accelkit/accelkit/registry"
)

func main() {
	address := flag.String("device", "sim:0", "the device's address")
	flag.Parse()
	if err := run(context.Background(), *address); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, address string) (err error) {
	dev, err := registry.Open(ctx, address)
	if err != nil {
		return err
	}
	defer release(&err, dev.Close)

	// Row i points i degrees around a circle.
	var vectors []float32
	for degrees := range 360 {
		vectors = append(vectors, direction(float64(degrees))...)
	}
	rows, err := nearest(ctx, dev, vectors, direction(0.75), 5)
	if err != nil {
		return err
	}
	fmt.Println("nearest to 0.75 degrees:", rows)
	return nil
}

func direction(degrees float64) []float32 {
	sin, cos := math.Sincos(degrees * math.Pi / 180)
	return []float32{float32(cos), float32(sin)}
}

// nearest returns the k rows of vectors that have the largest dot product with query.
func nearest(ctx context.Context, dev *accel.Device, vectors, query []float32, k int) (_ []int32, err error) {
	module, err := dev.Load(ctx, kernels.Source("topk.go"))
	if err != nil {
		return nil, err
	}
	defer release(&err, module.Close)
	dot, err := module.Kernel("Dot")
	if err != nil {
		return nil, err
	}
	topK, err := module.Kernel("TopK")
	if err != nil {
		return nil, err
	}
	s, err := dev.NewStream()
	if err != nil {
		return nil, err
	}
	defer release(&err, s.Close)

	rows := len(vectors) / len(query)
	onDevice, err := upload(ctx, s, vectors)
	if err != nil {
		return nil, err
	}
	defer release(&err, onDevice.Free)
	queryOnDevice, err := upload(ctx, s, query)
	if err != nil {
		return nil, err
	}
	defer release(&err, queryOnDevice.Free)
	scores, err := accel.Alloc[float32](dev, rows)
	if err != nil {
		return nil, err
	}
	defer release(&err, scores.Free)
	best, err := accel.Alloc[int32](dev, k)
	if err != nil {
		return nil, err
	}
	defer release(&err, best.Free)

	if err := s.Launch(dot, accel.Groups(kernel.Dim{X: rows}, kernel.Dim{X: 64}), scores, onDevice, queryOnDevice); err != nil {
		return nil, err
	}
	if err := s.Launch(topK, accel.Groups(kernel.Dim{X: 1}, kernel.Dim{X: 128}), best, scores); err != nil {
		return nil, err
	}
	result := make([]int32, k)
	return result, best.Read(ctx, s, result)
}

func upload(ctx context.Context, s *accel.Stream, values []float32) (*accel.Buffer[float32], error) {
	b, err := accel.Alloc[float32](s.Device(), len(values))
	if err != nil {
		return nil, err
	}
	return b, b.Write(ctx, s, values)
}

// release keeps the first error.
func release(err *error, f func() error) { *err = cmp.Or(*err, f()) }
