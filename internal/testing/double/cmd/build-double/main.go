// Command build-double puts a stand-in for a vendor's libraries in a directory,
// so that anything which loads them can be rehearsed with no hardware:
//
//	go run ./internal/testing/double/cmd/build-double cuda /tmp/double
//	LD_LIBRARY_PATH=/tmp/double accelctl conformance --device cuda
package main

import (
	"fmt"
	"os"

	"github.com/accelkit/accelkit/internal/testing/double"
)

func main() {
	for _, v := range double.Vendors {
		if len(os.Args) != 3 || os.Args[1] != v.Driver {
			continue
		}
		if _, err := double.Build(os.Args[2], v, double.Config{}); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	fmt.Fprintln(os.Stderr, "usage: build-double cuda|hip|mlu DIR")
	os.Exit(2)
}
