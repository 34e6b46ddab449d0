package machine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/accelkit/accelkit/accel/driver"
)

// Variable is an environment variable that chooses the visible devices.
type Variable struct {
	Name string
	// EmptyHides means that an empty value hides every device, where no value hides none.
	EmptyHides bool
	// WordsHide means that a list ends at any entry but an index or a UUID, even at "all".
	WordsHide bool
	// Unquoted means that the library takes a pair of double quotes off the value.
	Unquoted bool
	// Within is a variable that is applied first, so that this one's indices count the devices that it leaves.
	Within string
	// YieldsTo is a variable that takes this one's place when it is in force.
	YieldsTo string
	// Advice replaces the usual one, for a variable that the process cannot fix by itself.
	Advice string
}

// visibility returns a check for each variable that is set, or one that says that none is.
func (h Host) visibility(v Vendor, cards int) []driver.Check {
	const name = "visibility"
	var checks []driver.Check
	var unset []string
	for _, variable := range v.Variables {
		raw, set := h.Getenv(variable.Name)
		if !set {
			unset = append(unset, variable.Name)
			continue
		}
		setting := fmt.Sprintf("%s=%q", variable.Name, raw)
		advice := variable.Advice
		if advice == "" {
			advice = "Unset " + variable.Name + ", or list devices that exist, counting from 0."
		}
		if _, overridden := h.inForce(v, variable.YieldsTo); overridden {
			checks = append(checks, passed(name, "%s gives way to %s", setting, variable.YieldsTo))
		} else if reason := h.hidesAll(v, variable, cards); reason != "" {
			checks = append(checks, failed(name, advice, "%s hides every device%s", setting, reason))
		} else {
			checks = append(checks, passed(name, "%s", setting))
		}
	}
	if len(checks) == 0 {
		checks = append(checks, passed(name, "not set: %s", strings.Join(unset, ", ")))
	}
	return checks
}

// inForce returns the value of one of a vendor's variables as its library reads it, and whether that chooses devices.
func (h Host) inForce(v Vendor, name string) (string, bool) {
	i := slices.IndexFunc(v.Variables, func(variable Variable) bool { return variable.Name == name })
	if i < 0 {
		return "", false
	}
	value, set := h.Getenv(name)
	if quoted := strings.Trim(value, " "); v.Variables[i].Unquoted && len(quoted) >= 2 && quoted[0] == '"' && quoted[len(quoted)-1] == '"' {
		return quoted[1 : len(quoted)-1], len(quoted) > 2
	}
	return value, set && (value != "" || v.Variables[i].EmptyHides)
}

// hidesAll says why a variable leaves no device, or returns "". A list ends at its
// first entry that names no device, so only the first matters here.
func (h Host) hidesAll(v Vendor, variable Variable, cards int) string {
	value, chooses := h.inForce(v, variable.Name)
	if !chooses {
		return ""
	}
	left := 0
	if outer, chooses := h.inForce(v, variable.Within); chooses {
		left = countListed(outer, cards)
	}
	first, _, _ := strings.Cut(strings.TrimSpace(value), ",")
	index, err := strconv.Atoi(first)
	switch {
	case value == "":
		return ": empty is not the same as unset"
	case err == nil && left > 0 && index >= left:
		return fmt.Sprintf(": its indices count within the %d that %s leaves", left, variable.Within)
	case err == nil && cards > 0 && index >= cards:
		return fmt.Sprintf(": there are only %d", cards)
	case strings.ContainsAny(first, `"'[`):
		return ": the quotes or brackets are part of its value"
	case err == nil && index < 0, slices.Contains([]string{"none", "void", "NoDevFiles"}, first):
		return ", as that value is meant to"
	case err != nil && variable.WordsHide && !isUUID(first):
		return fmt.Sprintf(": %q is neither an index nor a UUID", first)
	}
	return ""
}

// countListed returns how many devices a list names before it ends. With no cards found, it trusts every index.
func countListed(list string, cards int) int {
	listed := map[string]bool{}
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		index, err := strconv.Atoi(entry)
		if exists := err == nil && index >= 0 && (cards == 0 || index < cards); listed[entry] || !exists && !isUUID(entry) {
			break
		}
		listed[entry] = true
	}
	return len(listed)
}

func isUUID(entry string) bool { return strings.HasPrefix(strings.ToUpper(entry), "GPU-") }
