package main

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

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
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(),
	)
}
