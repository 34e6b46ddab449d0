package bytesize

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "010": 10, "4096b": 4096, "64M": 64 << 20, " 1.5g ": 3 << 29, "2 GiB": 2 << 30, "8kb": 8192, "9223372036854775807": math.MaxInt64,
	} {
		got, err := Parse(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "M", "-1", "1e9", "1,024", "64MM", "8E", "9223372036854775808"} {
		_, err := Parse(text)
		assert.ErrorContains(t, err, `"`+text+`"`)
	}
}

func TestFormat(t *testing.T) {
	for bytes, want := range map[int64]string{0: "0 B", 1023: "1023 B", 1536: "1.5 KiB", 16 << 30: "16 GiB", math.MaxInt64: "8 EiB"} {
		assert.Equal(t, want, Format(bytes))
	}
}
