package topology

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/accelkit/accelkit/internal/collective/schedule"
)

var (
	// A name or IPv4 address, perhaps with a user; or an IPv6 address.
	hostName = regexp.MustCompile(`^(\w[\w.@-]*|\[[\w:.%]+\]|[[:xdigit:]]*:[[:xdigit:]]*:[[:xdigit:]:.]*)$`)
	equals   = regexp.MustCompile(`\s*=\s*`)
)

// parseHosts reads the lines "host slots=N" of Open MPI and DeepSpeed, and
// "host:N" of MPICH. A host alone has one slot, and one that is named again gains more.
func parseHosts(text []byte) (schedule.Topology, error) {
	var sizes []int
	servers := map[string]int{}
	number := 0
	for line := range strings.Lines(string(text)) {
		number++
		line, _, _ = strings.Cut(line, "#")
		if strings.TrimSpace(line) == "" {
			continue
		}
		host, slots, err := parseHost(strings.Fields(equals.ReplaceAllString(line, "=")))
		if err != nil {
			return schedule.Topology{}, fmt.Errorf("line %d: %w", number, err)
		}
		if _, ok := servers[host]; !ok {
			servers[host], sizes = len(sizes), append(sizes, 0)
		}
		if sizes[servers[host]] += slots; len(sizes) > schedule.MaxRanks {
			break
		}
	}
	return inOrder([][]int{sizes})
}

func parseHost(fields []string) (host string, slots int, err error) {
	// Without slots=N, the number is that after a colon, or max_slots.
	host, count, most := fields[0], "", "1"
	if i := strings.LastIndexByte(host, ':'); i > 0 && !hostName.MatchString(host) {
		host, most = host[:i], host[i+1:]
	}
	if !hostName.MatchString(host) {
		return "", 0, fmt.Errorf("%.40q is not a host name", fields[0])
	}
	for _, field := range fields[1:] {
		switch key, value, _ := strings.Cut(field, "="); strings.ToLower(key) {
		case "slots", "cpu", "count":
			if count = value; value == "" {
				return "", 0, fmt.Errorf("%s has no value", key)
			}
		case "max_slots", "max-slots":
			most = value
		case "port", "user", "username", "ifhn", "binding": // how to reach it, not how many
		default:
			return "", 0, fmt.Errorf(`%.40q is not understood; write "host slots=N" or "host:N"`, field)
		}
	}
	if count == "" {
		count = most
	}
	slots, err = strconv.Atoi(count)
	if err != nil || slots < 1 || slots > schedule.MaxRanks {
		return "", 0, fmt.Errorf("%.40q is not a number of slots between 1 and %d", count, schedule.MaxRanks)
	}
	return strings.ToLower(host), slots, nil
}
