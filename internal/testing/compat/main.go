// Command compat describes, as text, what the module promises. .ci/compat
// compares that with the committed baseline.
//
//	compat api                 the exported declarations, as a txtar archive of Go files
//	compat protocol            the plugin protocol, one fact a line
//	compat unpack ARCHIVE DIR  such an archive's files
//
// The API is kept as Go so that apidiff can load it with any later Go release,
// and so that a change to the promise can be read in a diff.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"golang.org/x/tools/txtar"
)

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) (err error) {
	var text string
	switch {
	case slices.Equal(args, []string{"api"}):
		if text, err = describeAPI("."); err != nil {
			return err
		}
	case slices.Equal(args, []string{"protocol"}):
		text = strings.Join(describeProtocol(), "\n") + "\n"
	case len(args) == 3 && args[0] == "unpack":
		return unpack(args[1], args[2])
	default:
		return errors.New("usage: compat api | protocol | unpack ARCHIVE DIR")
	}
	_, err = fmt.Print(text)
	return err
}

func unpack(name, dir string) error {
	archive, err := txtar.ParseFile(name)
	if err != nil {
		return err
	}
	files, err := txtar.FS(archive)
	if err != nil {
		return err
	}
	return os.CopyFS(dir, files)
}
