// Package topology reads the layout of a cluster from a file: a prototxt of pods
// and servers, an HCCL rank table, or an MPI host file.
package topology

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// MaxFileBytes is the size of the largest file that callers should read.
const MaxFileBytes = 32 << 20

// prototxtStart matches the start of a prototxt: a name and then a bracket, which never follows a host name.
var prototxtStart = regexp.MustCompile(`^(\s|#.*\n)*\w+(\s|#.*\n)*:?\s*[{<]`)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Parse reads a file in any of the three formats, which it tells apart by their contents.
func Parse(data []byte) (schedule.Topology, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return schedule.Topology{}, err
	}
	text = []byte(lineEnds.Replace(string(text)))
	format, parse := "host file", parseHosts
	switch start := bytes.TrimSpace(text); {
	case len(start) == 0:
		return schedule.Topology{}, errors.New("the file is empty")
	case start[0] == '{' || bytes.Contains(text, []byte(`"server_list"`)):
		format, parse = "rank table", parseRankTable
	case prototxtStart.Match(text):
		format, parse = "prototxt", parsePrototxt
	}
	t, err := parse(text)
	if err == nil {
		err = t.Validate()
	}
	if err != nil {
		return schedule.Topology{}, fmt.Errorf("read as a %s: %w", format, err)
	}
	return t, nil
}

// inOrder numbers the ranks of servers of the given sizes, pod by pod.
func inOrder(pods [][]int) (schedule.Topology, error) {
	t := schedule.Topology{Pods: make([]schedule.Pod, len(pods))}
	next := 0
	for p, sizes := range pods {
		for _, size := range sizes {
			if size > schedule.MaxRanks-next {
				return t, fmt.Errorf("there are more ranks than the limit of %d", schedule.MaxRanks)
			}
			server := make(schedule.Server, size)
			for i := range server {
				server[i] = next
				next++
			}
			t.Pods[p] = append(t.Pods[p], server)
		}
	}
	return t, nil
}
