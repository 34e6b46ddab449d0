package main

import (
	"context"
	"log"
)

func Example() {
	if err := run(context.Background(), "sim:0"); err != nil {
		log.Fatal(err)
	}
	// Output: nearest to 0.75 degrees: [1 0 2 359 3]
}
