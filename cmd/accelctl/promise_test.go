package main

import (
	"cmp"
	"encoding"
	"flag"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var promiseFile = flag.String("promise", "", "write what scripts can rely on to this file, which .ci/compat compares with its baseline")

// TestPromise lists the commands, flags and JSON fields, so that a compatible change only adds lines.
func TestPromise(t *testing.T) {
	a := newApp(io.Discard, io.Discard)
	facts := slices.Concat(a.commandFacts(a.rootCommand()), jsonFacts("accelctl: json ", reflect.TypeFor[failure]()))
	slices.Sort(facts)
	assert.Subset(t, facts, []string{
		`accelctl: --json, default "false", alone means "true"`,
		`accelctl: json .status.code string`,
		`accelctl bench allreduce: --minbytes, default "32 MiB"`,
		`accelctl bench allreduce: -b is --minbytes`,
		`accelctl conformance: requires ["device"]`,
		`accelctl devices: requires []`,
		`accelctl stress: json .devices[].verdict string`,
		`accelctl stress: json .devices[].rank number, if any`,
	})
	if *promiseFile != "" {
		require.NoError(t, os.WriteFile(*promiseFile, []byte(strings.Join(facts, "\n")+"\n"), 0o666))
	}
}

func (a *app) commandFacts(cmd *cobra.Command) (facts []string) {
	prefix := cmd.CommandPath() + ": "
	var required []string
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		fact := fmt.Sprintf("%s--%s, default %q", prefix, f.Name, f.DefValue)
		if f.NoOptDefVal != "" {
			fact += fmt.Sprintf(", alone means %q", f.NoOptDefVal)
		}
		facts = append(facts, fact)
		if f.Shorthand != "" {
			facts = append(facts, fmt.Sprintf("%s-%s is --%s", prefix, f.Shorthand, f.Name))
		}
		if f.Annotations[cobra.BashCompOneRequiredFlag] != nil {
			required = append(required, f.Name)
		}
	})
	facts = append(facts, fmt.Sprintf("%srequires %q", prefix, required))
	if document := a.documents[cmd]; document != nil {
		facts = append(facts, jsonFacts(prefix+"json ", reflect.TypeOf(document))...)
	}
	for _, sub := range cmd.Commands() {
		facts = append(facts, a.commandFacts(sub)...)
	}
	return facts
}

// jsonFacts gives the path and JSON type of each value in t. Go's own names are no part of them.
func jsonFacts(path string, t reflect.Type) (facts []string) {
	switch kind := t.Kind(); {
	case kind == reflect.String || t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return []string{path + " string"}
	case kind == reflect.Bool:
		return []string{path + " boolean"}
	case kind == reflect.Pointer:
		return jsonFacts(path, t.Elem())
	case kind == reflect.Slice || kind == reflect.Map:
		return jsonFacts(path+"[]", t.Elem())
	case kind != reflect.Struct:
		return []string{path + " number"}
	}
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.IsExported() || field.Anonymous || name == "-" {
			continue
		}
		values := jsonFacts(path+"."+cmp.Or(name, field.Name), field.Type)
		if strings.Contains(options, "omit") && len(values) == 1 {
			values[0] += ", if any"
		}
		facts = append(facts, values...)
	}
	return facts
}
