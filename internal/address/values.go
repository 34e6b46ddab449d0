package address

import (
	"fmt"
	"strconv"
)

// ParseSwitch reads the value of a key that is on or off.
func ParseSwitch(key, value string) (bool, error) {
	on, err := strconv.ParseBool(value)
	if err != nil {
		return false, fmt.Errorf("%s=%s is not 0 or 1", key, value)
	}
	return on, nil
}
