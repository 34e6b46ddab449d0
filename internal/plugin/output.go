package plugin

import (
	"bytes"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/accelkit/accelkit/internal/plugin/activity"
)

const (
	// drainTime is how long a dead plugin's output may take to end. It takes that
	// long only if a child has left the process group with the pipe.
	drainTime = time.Second

	tailLines     = 40
	tailLineBytes = 500
)

// outputPipe is the read end of a pipe from the plugin. It takes any error for the end of the output.
type outputPipe struct{ file *os.File }

func (d *outputPipe) Read(b []byte) (int, error) {
	n, err := d.file.Read(b)
	if err != nil {
		return n, io.EOF
	}
	return n, nil
}

func (d *outputPipe) Close() error { return d.file.Close() }

func (d *outputPipe) giveUpAfter(t time.Duration) {
	_ = d.file.SetReadDeadline(time.Now().Add(t)) // fails only if it is closed
}

// tail keeps the last lines that a plugin printed.
type tail struct {
	mu      sync.Mutex
	lines   []string
	partial []byte
	// headline is the line with which Go began a crash report, which is too long for lines to keep.
	headline string
	// activity is what the plugin last said that it was doing.
	activity string
}

func (t *tail) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for piece := range bytes.Lines(b) {
		text, complete := bytes.CutSuffix(piece, []byte("\n"))
		t.partial = append(t.partial, text[:min(len(text), tailLineBytes-len(t.partial))]...)
		if complete {
			t.add(string(t.partial))
			t.partial = t.partial[:0]
		}
	}
	return len(b), nil
}

var crashPrefixes = []string{"panic: ", "fatal error: ", "SIGSEGV: ", "SIGBUS: ", "SIGABRT: ", "SIGILL: ", "SIGFPE: ", "WARNING: DATA RACE"}

func (t *tail) add(line string) {
	if what, ok := activity.Parse(line); ok {
		t.activity = what
		return
	}
	if strings.TrimSpace(line) == "" {
		return
	}
	if t.headline == "" && slices.ContainsFunc(crashPrefixes, func(p string) bool { return strings.HasPrefix(line, p) }) {
		t.headline = line
		t.lines = t.lines[max(0, len(t.lines)-tailLines/4):]
	}
	switch {
	case len(t.lines) < tailLines:
		t.lines = append(t.lines, line)
	case t.headline == "":
		t.lines = append(t.lines[1:], line)
	}
}

// last returns the lines kept. For a crash they are the start of the report, which has the stack that crashed.
func (t *tail) last() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.lines)
}

// activityClause returns words such as " while loading libcuda.so.1", or "".
func (t *tail) activityClause() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.activity == "" {
		return ""
	}
	return " while " + t.activity
}

// likelyCause returns the one line that is likeliest to say why the plugin died.
func (t *tail) likelyCause() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.headline != "" || len(t.lines) == 0 {
		return t.headline
	}
	return t.lines[len(t.lines)-1]
}
