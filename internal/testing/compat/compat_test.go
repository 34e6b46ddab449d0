package main

import (
	"os"
	"reflect"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// module writes a module with a public package, which may import example.com/m/internal/secret.
func module(t *testing.T, public string) (dir string) {
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{
		"go.mod":                    {Data: []byte("module example.com/m\n\ngo 1.26\n")},
		"internal/secret/secret.go": {Data: []byte("package secret\n\ntype T struct{}\n")},
		"p/api.go":                  {Data: []byte("package p\n\nimport \"example.com/m/internal/secret\"\n" + public)},
	}))
	return dir
}

func TestTheAPIKeepsWhatImportersCanSee(t *testing.T) {
	got, err := describeAPI(module(t, `
const Third, hidden = 1.0 / 3, 1
type Option func(*settings)
type settings struct{ t secret.T }
type Sealed interface{ seal() }
type List[T any] struct {
	base
	First T
	rest  []T
}
func (l *List[E]) Push(e E) {}
func (l *List[T]) seal() {}
func (l *List[T]) grow() {}
type base struct{}
func (base) Len() int { return 0 }
`))
	require.NoError(t, err)
	for _, want := range []string{
		"-- p/api.go --", "const Third = 1.0 * 1 / 3", "type settings struct{}", "type List[T any] struct {\n\tFirst T\n\t_     [0]func()\n}",
		"func (*List[E]) Push(e E)", "func (*List[T]) seal()", "func (List[T]) Len() int",
	} {
		assert.Contains(t, got, want)
	}
	assert.NotRegexp(t, "hidden|secret|grow|base|rest", got)
}

func TestAnInternalTypeCannotBePromised(t *testing.T) {
	_, err := describeAPI(module(t, "func F() []secret.T { return nil }"))
	assert.ErrorContains(t, err, "exposes a type of example.com/m/internal/secret")
}

func TestTheProtocolHasEveryKindOfFact(t *testing.T) {
	assert.Subset(t, describeProtocol(), []string{
		"rpc accelkit.plugin.v1.Driver.Alloc(AllocRequest) Reply",
		"call plan(driver.Operation) uint64",
		"proto accelkit.plugin.v1.Reply.error = 2: bytes in outcome",
		"proto accelkit.plugin.v1.Sources.Source.flags = 4: repeated bytes",
		"json driver.Info.reductions: map[driver.Type][]driver.Op",
		"json kernel.Dim.x: int",
		`json status.Code "out-of-memory" = 7`,
	})
}

func TestJSONFactsFollowTheEncoding(t *testing.T) {
	type node struct {
		Next    *node `json:"next,omitempty"`
		Big     int64 `json:",string"`
		Ignored int   `json:"-"`
	}
	var got facts
	got.addJSON(reflect.TypeFor[node](), map[reflect.Type]bool{})
	assert.Equal(t, facts{"json main.node.next: main.node", "json main.node.Big: int64 in a string"}, got)
}
