// Package cheader lets a test check bindings against a library's real C header.
// It asks the C compiler, so that macros, padding and implicit enumerators count.
package cheader

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/native"
	"github.com/accelkit/accelkit/internal/testing/testenv"
)

// Header is one or more headers, and how to compile them.
type Header struct {
	// Compiler is a program in PATH, such as gcc or mpicc.mpich.
	Compiler string
	Flags    []string
	Includes []string
}

func (h Header) compile(t testing.TB, body string, flags ...string) string {
	t.Helper()
	var source strings.Builder
	for _, include := range append([]string{"stddef.h", "stdio.h"}, h.Includes...) {
		fmt.Fprintf(&source, "#include <%s>\n", include)
	}
	file := filepath.Join(t.TempDir(), "check.c")
	require.NoError(t, os.WriteFile(file, []byte(source.String()+body), 0o600))
	return run(t, testenv.Program(t, h.Compiler), slices.Concat([]string{"-w"}, h.Flags, flags, []string{file})...)
}

func run(t testing.TB, program string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	require.NoError(t, err, "%s", &complaints)
	return string(out)
}

// Values returns the value of each C expression, such as a constant, a sizeof or an offsetof.
func (h Header) Values(t testing.TB, expressions []string) map[string]int {
	t.Helper()
	require.NotEmpty(t, expressions)
	var body strings.Builder
	for _, e := range expressions {
		fmt.Fprintf(&body, "\tprintf(\"%%lld\\n\", (long long)(%s));\n", e)
	}
	program := filepath.Join(t.TempDir(), "values")
	h.compile(t, "int main(void) {\n"+body.String()+"}\n", "-o", program)

	values := map[string]int{}
	for i, line := range strings.Fields(run(t, program)) {
		value, err := strconv.Atoi(line)
		require.NoError(t, err)
		values[expressions[i]] = value
	}
	return values
}

// CheckValues fails the test for each expression that the header gives another value.
func (h Header) CheckValues(t testing.TB, ours map[string]int) {
	t.Helper()
	assert.Equal(t, h.Values(t, slices.Sorted(maps.Keys(ours))), ours)
}

var (
	enumBody    = regexp.MustCompile(`\benum\b[^{};]*\{([^}]*)\}`)
	enumerator  = regexp.MustCompile(`(?:^|,)\s*(\w+)`)
	declaration = regexp.MustCompile(`(\w+)\s*\(`)
)

// Enum returns every enumerator of the enum that has the given one.
func (h Header) Enum(t testing.TB, member string) map[string]int {
	t.Helper()
	for _, body := range enumBody.FindAllStringSubmatch(h.compile(t, "", "-E", "-P"), -1) {
		if names := submatches(enumerator, body[1]); slices.Contains(names, member) {
			return h.Values(t, names)
		}
	}
	require.FailNow(t, "no enum has "+member)
	return nil
}

// Macros returns every macro whose whole name matches a regular expression.
func (h Header) Macros(t testing.TB, pattern string) map[string]int {
	t.Helper()
	return h.macros(t, pattern, "")
}

// NegativeMacros is [Header.Macros] for those that are defined as a negative number.
func (h Header) NegativeMacros(t testing.TB, pattern string) map[string]int {
	t.Helper()
	return h.macros(t, pattern, `-\d+$`)
}

// macros returns the values of the macros whose name and definition match two patterns.
func (h Header) macros(t testing.TB, name, definition string) map[string]int {
	t.Helper()
	return h.Values(t, submatches(regexp.MustCompile(`(?m)^#define (`+name+`) `+definition), h.compile(t, "", "-E", "-dM")))
}

func submatches(re *regexp.Regexp, text string) []string {
	var found []string
	for _, match := range re.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// CheckTable fails the test unless a table has exactly the header's statuses,
// and besides them those that are named as newer than the header.
func CheckTable(t testing.TB, table *status.Table, header map[string]int, newer ...string) {
	t.Helper()
	ours := map[string]int{}
	for _, row := range table.Rows {
		assert.NotEqual(t, status.Unknown, row.Code, "%s has no code", row.Name)
		assert.Equal(t, row.Number == 0, row.Code == status.OK, "only 0 is success, and %s is %d", row.Name, row.Number)
		if !slices.Contains(newer, row.Name) {
			ours[row.Name] = row.Number
		}
	}
	assert.Equal(t, header, ours, "the family %s", table.Family)
	assert.Len(t, table.Rows, len(ours)+len(newer), "the family %s repeats a name, or lacks a newer one", table.Family)
}

// Functions returns a list that has the name of every function that the header declares.
func (h Header) Functions(t testing.TB) []string {
	t.Helper()
	return submatches(declaration, h.compile(t, "", "-E", "-P"))
}

// Signatures returns what the calling convention sees of each function: the
// sizes in bytes of its parameters and its result, as in "8 4 -> 4".
func (h Header) Signatures(t testing.TB, functions []string) map[string]string {
	t.Helper()
	const prefix = "signature_of_"
	var body strings.Builder
	for _, name := range functions {
		fmt.Fprintf(&body, "__typeof__(%s) *%s%[1]s;\n", name, prefix)
	}
	object := filepath.Join(t.TempDir(), "signatures.o")
	h.compile(t, body.String(), "-g", "-c", "-o", object)
	file, err := elf.Open(object)
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	debug, err := file.DWARF()
	require.NoError(t, err)

	signatures := map[string]string{}
	for entries := debug.Reader(); len(signatures) < len(functions); {
		entry, err := entries.Next()
		require.NoError(t, err)
		require.NotNil(t, entry)
		variable, _ := entry.Val(dwarf.AttrName).(string)
		name, ours := strings.CutPrefix(variable, prefix)
		if !ours {
			continue
		}
		pointer, err := debug.Type(entry.Val(dwarf.AttrType).(dwarf.Offset))
		require.NoError(t, err)
		function := pointer.(*dwarf.PtrType).Type.(*dwarf.FuncType)
		for _, param := range function.ParamType {
			if _, unprototyped := param.(*dwarf.DotDotDotType); !unprototyped {
				signatures[name] += fmt.Sprint(param.Size(), " ")
			}
		}
		signatures[name] += fmt.Sprint("-> ", function.ReturnType.Size())
	}
	return signatures
}

// CheckSymbols fails the test unless the header declares each function under one
// of its names. A name that the header redefines, as to a _v2, does not count.
func (h Header) CheckSymbols(t testing.TB, symbols []native.Symbol) {
	t.Helper()
	declared := h.Functions(t)
	for _, s := range symbols {
		assert.True(t, slices.ContainsFunc(s.Names, func(name string) bool { return slices.Contains(declared, name) }),
			"%s does not declare %s", h.Includes[0], strings.Join(s.Names, " or "))
	}
}
