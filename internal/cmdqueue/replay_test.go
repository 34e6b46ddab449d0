package cmdqueue_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/cmdqueue"
)

func TestSplitAtReplays(t *testing.T) {
	kinds := map[rune]driver.Kind{'f': driver.Fill, 'R': driver.Replay}
	for _, want := range []string{"", "fff", "R", "R R", "ff R f", "R ff R R"} {
		letters := strings.ReplaceAll(want, " ", "")
		var commands []driver.Command
		for _, letter := range letters {
			commands = append(commands, driver.Command{Kind: kinds[letter]})
		}
		var parts []string
		at := 0
		for part := range cmdqueue.SplitAtReplays(commands) {
			assert.Same(t, &commands[at], &part[0])
			parts = append(parts, letters[at:at+len(part)])
			at += len(part)
		}
		assert.Equal(t, want, strings.Join(parts, " "))
	}
}
