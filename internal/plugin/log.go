package plugin

import (
	"bufio"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
)

// maxLogLine is the most that is logged at once. The rest of a longer line follows as lines of its own.
const maxLogLine = 64 << 10

// relayOutput copies a plugin's output to its tail and to the log, until it ends.
// go-plugin would do this itself, but it panics on JSON that it does not expect.
func relayOutput(output io.Reader, tail io.Writer, log hclog.Logger) {
	lines, crashed := bufio.NewReaderSize(output, maxLogLine), false
	for {
		line, err := lines.ReadSlice('\n')
		_, _ = tail.Write(line) // it keeps what it can
		if text := strings.TrimSpace(string(line)); text != "" {
			crashed = crashed || strings.HasPrefix(text, "panic: ") || strings.HasPrefix(text, "fatal error: ")
			logLine(log, text, crashed)
		}
		if err != nil && err != bufio.ErrBufferFull { //nolint:errorlint // ReadSlice returns it bare.
			_, _ = tail.Write([]byte("\n"))
			return
		}
	}
}

// logLine logs an entry of the plugin's own logger at its level. Other text is for debugging,
// unless it begins with a level such as [WARN] or belongs to a crash report.
func logLine(log hclog.Logger, text string, crashed bool) {
	var fields map[string]any
	_ = json.Unmarshal([]byte(text), &fields) // anything else has no fields
	name, _ := fields["@level"].(string)
	if message, ok := fields["@message"].(string); ok && isLevel(name) {
		var pairs []any
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if !strings.HasPrefix(key, "@") {
				pairs = append(pairs, key, fields[key])
			}
		}
		log.Log(hclog.LevelFromString(name), message, pairs...)
		return
	}
	level := hclog.Debug
	if tag, _, _ := strings.Cut(text, "]"); strings.HasPrefix(tag, "[") && isLevel(tag[1:]) {
		level = hclog.LevelFromString(tag[1:])
	} else if crashed {
		level = hclog.Error
	}
	log.Log(level, text)
}

func isLevel(name string) bool {
	level := hclog.LevelFromString(name)
	return level != hclog.NoLevel && level != hclog.Off
}

// debugOnly returns the logger for go-plugin, whose warnings are about what the caller gets a better error for.
func debugOnly(log hclog.Logger) hclog.Logger {
	if log.IsDebug() {
		return log
	}
	return hclog.NewNullLogger()
}
