// Package ranks picks out ranks of a communicator and names them in messages.
package ranks

import (
	"fmt"
	"strconv"
	"strings"
)

// Where returns the ranks below size that pass a test.
func Where(size int, test func(rank int) bool) []int {
	var ranks []int
	for r := range size {
		if test(r) {
			ranks = append(ranks, r)
		}
	}
	return ranks
}

// List names ascending ranks, such as "rank 3" or "ranks 0, 1, 4-63".
func List(ranks []int) string {
	if len(ranks) == 1 {
		return "rank " + strconv.Itoa(ranks[0])
	}
	var parts []string
	for len(ranks) > 0 {
		run := 1
		for run < len(ranks) && ranks[run] == ranks[0]+run {
			run++
		}
		if run < 4 {
			run = 1
			parts = append(parts, strconv.Itoa(ranks[0]))
		} else {
			parts = append(parts, fmt.Sprintf("%d-%d", ranks[0], ranks[run-1]))
		}
		ranks = ranks[run:]
	}
	return "ranks " + strings.Join(parts, ", ")
}
