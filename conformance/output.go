package conformance

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/accelkit/accelkit/accel/status"
)

// outputOf returns the stack or plugin output of the first error among the values that carries one.
func outputOf(values ...any) string {
	for _, value := range values {
		err, _ := value.(error)
		if e, ok := errors.AsType[*status.Error](err); ok && len(e.Stderr) > 0 {
			return strings.Join(e.Stderr, "\n")
		}
	}
	return ""
}

// withGist appends a one-line summary of an output to a failure: where it crashed, or else its last line.
func withGist(failure, output string) string {
	if sites := crashSites(output); len(sites) > 0 {
		return failure + " (at " + strings.Join(sites[:min(2, len(sites))], ", called from ") + ")"
	}
	if last := strings.TrimSpace(output[strings.LastIndexByte(output, '\n')+1:]); !strings.Contains(failure, last) {
		return failure + " (the plugin last printed: " + last + ")"
	}
	return failure
}

var (
	goroutineHead = regexp.MustCompile(`(?m)^goroutine [1-9].*:$`)
	stackFrame    = regexp.MustCompile(`(?m)^(\S+)\(.*\)\n\t(.+:\d+)`)
	// runtimeFrame matches the functions between a driver's own code and a crash.
	runtimeFrame = regexp.MustCompile(`^(runtime[./]|internal/|reflect\.|github\.com/ebitengine/purego)`)
)

// crashSites returns the lines of the first goroutine in a Go traceback, from where it crashed outwards.
func crashSites(output string) (sites []string) {
	stacks := goroutineHead.Split(output, 3)
	if len(stacks) < 2 {
		return nil
	}
	for _, frame := range slices.Backward(stackFrame.FindAllStringSubmatch(stacks[1], -1)) {
		function, site := frame[1], frame[2]
		if function == "panic" {
			break // the rest is the code that recovered
		}
		if !runtimeFrame.MatchString(function) {
			sites = append(sites, path.Join(path.Base(path.Dir(site)), path.Base(site)))
		}
	}
	slices.Reverse(sites)
	return sites
}
