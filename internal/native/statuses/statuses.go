// Package statuses says what native statuses mean, apart from their numbers and names.
//
// Vendors report much the same failures. Each is classified once here, with its
// common code, flags, text and advice, and a driver's table pairs it with the
// vendor's number and name. What only one vendor has stays in that driver.
package statuses

import "github.com/accelkit/accelkit/accel/status"

// Meaning is a status.Row without its number and name.
type Meaning struct{ row status.Row }

// Of returns a meaning with the flags that its code implies: a kernel fault or a
// lost device is fatal, and a lack of memory is worth another try.
func Of(code status.Code, text string) Meaning {
	return Meaning{status.Row{
		Code:      code,
		Fatal:     code == status.KernelFault || code == status.DeviceLost,
		Transient: code == status.OutOfMemory,
		Text:      text,
	}}
}

// Busy returns the meaning of a resource that is taken now and may be free soon.
func Busy(text string) Meaning {
	m := Of(status.Unavailable, text)
	m.row.Transient = true
	return m
}

// Advise returns m with the step that fixes the failure.
func (m Meaning) Advise(advice string) Meaning {
	m.row.Advice = advice
	return m
}

// Permanent returns m as a failure that trying again will not fix.
func (m Meaning) Permanent() Meaning {
	m.row.Transient = false
	return m
}

// Row gives a meaning its number and name.
func Row(number int, name string, m Meaning) status.Row {
	m.row.Number, m.row.Name = number, name
	return m.row
}

// Table returns the table of a family.
func Table(family string, rows ...status.Row) *status.Table {
	return &status.Table{Family: family, Rows: rows}
}

// Pair is one status as a vendor's driver library and its runtime library name it.
type Pair struct{ driver, runtime status.Row }

// Both gives a meaning its number and two names. A library that lacks the status has the name "".
func Both(number int, driver, runtime string, m Meaning) Pair {
	return Pair{Row(number, driver, m), Row(number, runtime, m)}
}

// Tables returns the tables of two families that number their statuses alike.
func Tables(driverFamily, runtimeFamily string, pairs ...Pair) (driver, runtime *status.Table) {
	driver, runtime = Table(driverFamily), Table(runtimeFamily)
	for _, p := range pairs {
		if p.driver.Name != "" {
			driver.Rows = append(driver.Rows, p.driver)
		}
		if p.runtime.Name != "" {
			runtime.Rows = append(runtime.Rows, p.runtime)
		}
	}
	return driver, runtime
}
