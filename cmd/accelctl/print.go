package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// checkedWriter is a writer that remembers its first error, so that commands need not check each line that they print.
type checkedWriter struct {
	io.Writer
	err error
}

func (w *checkedWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.err = cmp.Or(w.err, err)
	return n, err
}

// printDocument prints the fields of a command's document, which may be nil, and of its failure as one object.
func printDocument(w io.Writer, document any, f failure) error {
	var fields map[string]json.RawMessage
	for _, part := range []any{document, f} {
		text, err := json.Marshal(part)
		if err == nil {
			err = json.Unmarshal(text, &fields)
		}
		if err != nil {
			return err
		}
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(fields)
}

// table prints rows under a header, in columns. A cell's own line breaks and tabs become spaces.
func (a *app) table(header []string, rows [][]string) {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		for _, cell := range row {
			fmt.Fprint(w, strings.Join(strings.Fields(cell), " "), "\t")
		}
		fmt.Fprintln(w)
	}
	_ = w.Flush() // into memory
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(a.out, strings.TrimRight(line, " \n"))
	}
}

// progress returns a bar on stderr, which shows only on a terminal and clears itself at Finish.
func (a *app) progress(total int, what string) *progressbar.ProgressBar {
	f, isFile := a.log.(*os.File)
	return progressbar.NewOptions(total,
		progressbar.OptionSetWriter(a.log),
		progressbar.OptionSetVisibility(isFile && term.IsTerminal(int(f.Fd()))),
		progressbar.OptionSetDescription(what),
		progressbar.OptionShowCount(),
		progressbar.OptionClearOnFinish(),
	)
}
