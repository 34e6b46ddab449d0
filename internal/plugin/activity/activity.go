// Package activity lets a plugin say what it is about to risk, such as loading a
// vendor's library, so that the error for its death can name the cause.
package activity

import (
	"io"
	"strconv"
	"strings"
	"sync/atomic"
)

const marker = "accelkit is now: "

var output atomic.Pointer[io.Writer]

// Announce sends activities to w from now on, a line each. Until then they go nowhere.
func Announce(w io.Writer) { output.Store(&w) }

// Begin says what the process is doing, as in "loading libcuda.so.1", until end is called.
func Begin(what string) (end func()) {
	say(what)
	return func() { say("") }
}

func say(what string) {
	if w := output.Load(); w != nil {
		_, _ = io.WriteString(*w, marker+strconv.Quote(what)+"\n") // if the reader is gone, nobody needs it
	}
}

// Parse returns the activity that a line announces, which is "" at the end of one.
func Parse(line string) (what string, ok bool) {
	quoted, ok := strings.CutPrefix(line, marker)
	if ok {
		what, _ = strconv.Unquote(quoted) // a line that was cut short names nothing
	}
	return what, ok
}
