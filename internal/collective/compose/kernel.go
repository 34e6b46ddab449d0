package compose

import (
	_ "embed"
	"strings"
	"text/template"

	"github.com/accelkit/accelkit/accel/driver"
)

//go:embed combine.go.tmpl
var combineTemplate string

// KernelName returns the name in [Source] of the kernel for an element type.
func KernelName(t driver.Type) string { return "Combine_" + t.String() }

// Source returns a module with a kernel for each of the types.
func Source(types []driver.Type) driver.Source {
	type variant struct {
		Name, Element string
		// Elements are combined as Sum, and divided as Quotient. Narrow, if set, turns a Sum into an Element.
		Sum, Quotient, Narrow string
	}
	var variants []variant
	for _, t := range types {
		v := variant{Name: KernelName(t), Element: t.String(), Sum: t.String(), Quotient: t.String()}
		switch t {
		case driver.Int8, driver.Int16, driver.Uint8, driver.Uint16:
			v.Quotient = "int32"
		case driver.Float16:
			v.Element, v.Sum, v.Quotient, v.Narrow = "kernel.Float16", "float32", "float32", "kernel.ToFloat16"
		case driver.BFloat16:
			v.Element, v.Sum, v.Quotient, v.Narrow = "kernel.BFloat16", "float32", "float32", "kernel.ToBFloat16"
		}
		variants = append(variants, v)
	}
	var text strings.Builder
	// Neither step can fail on a fixed template and a strings.Builder.
	_ = template.Must(template.New("").Parse(combineTemplate)).Execute(&text,
		map[string]any{"Variants": variants, "Prod": int(driver.Prod), "Min": int(driver.Min), "Max": int(driver.Max)})
	return driver.Source{Format: driver.FormatGo, Name: "accelkit/combine.go", Data: []byte(text.String())}
}
