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
	// YieldsTo is a variable that takes this one's place when it has a value.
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
		value, set := h.Getenv(variable.Name)
		if !set {
			unset = append(unset, variable.Name)
			continue
		}
		setting := fmt.Sprintf("%s=%q", variable.Name, value)
		advice := variable.Advice
		if advice == "" {
			advice = "Unset " + variable.Name + ", or list devices that exist, counting from 0."
		}
		if overriding, _ := h.Getenv(variable.YieldsTo); overriding != "" {
			checks = append(checks, passed(name, "%s gives way to %s", setting, variable.YieldsTo))
		} else if reason := variable.hidesAll(value, cards); reason != "" {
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

// hidesAll says why a value leaves no device, or returns "". A list ends at its
// first entry that names no device, so only the first matters here.
func (v Variable) hidesAll(value string, cards int) string {
	first, _, _ := strings.Cut(strings.TrimSpace(value), ",")
	index, err := strconv.Atoi(first)
	switch {
	case value == "" && v.EmptyHides:
		return ": empty is not the same as unset"
	case err == nil && cards > 0 && index >= cards:
		return fmt.Sprintf(": there are only %d", cards)
	case strings.ContainsAny(first, `"'[`):
		return ": the quotes or brackets are part of its value"
	case err == nil && index < 0, slices.Contains([]string{"none", "void", "NoDevFiles"}, first):
		return ", as that value is meant to"
	}
	return ""
}
