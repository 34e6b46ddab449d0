// Package bytesize reads and writes sizes such as "64M", in powers of 1024.
package bytesize

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

const units = "KMGTPE"

var pattern = regexp.MustCompile(`^(\d{1,20}(?:\.\d{1,20})?) ?(?:([KMGTPE])I?)?B?$`)

// Parse reads a number of bytes: 4096, 64M, 1.5g or 2 GiB. A fraction of a byte is dropped.
func Parse(text string) (int64, error) {
	match := pattern.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text)))
	if match == nil {
		return 0, fmt.Errorf("%q is not a size, such as 4096, 64K, 64M or 2G", text)
	}
	size, _ := new(big.Rat).SetString(match[1]) // the pattern admits only decimals
	if match[2] != "" {
		size.Mul(size, big.NewRat(1<<(10*(1+strings.Index(units, match[2]))), 1))
	}
	whole := new(big.Int).Quo(size.Num(), size.Denom())
	if !whole.IsInt64() {
		return 0, fmt.Errorf("the size %q is too large", text)
	}
	return whole.Int64(), nil
}

// Format writes a size for a person: "100 B", "1.5 KiB", "16 GiB".
func Format(bytes int64) string {
	size, unit := float64(bytes), "B"
	for i := 0; math.Abs(size) >= 1024; i++ {
		size, unit = size/1024, units[i:i+1]+"iB"
	}
	return strconv.FormatFloat(math.Round(size*100)/100, 'f', -1, 64) + " " + unit
}
