package topology_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/accelkit/accelkit/cmd/accelctl/internal/check/topology"
	"github.com/accelkit/accelkit/internal/collective/schedule"
)

const servers = `"server_list": [
  {"server_id": "a", "device": [{"rank_id": "2"}, {"rank_id": "0"}]},
  {"server_id": "b", "device": [{"rank_id": 1}]}]`

var files = map[string][]schedule.Pod{
	"topo { pods { servers { phyIds: 0 phyIds: 1 } } }":                                                                       {{{0, 1}}},
	"# two pods\ntopo:\n{\n pods { servers { phyIds: [4, 2] } servers { phyIds: 0 } }\n pods: < servers { phyIds: 7 } >\n}\n": {{{0, 1}, {2}}, {{3}}},

	`{"server_count": "2", ` + servers + `}`: {{{0, 2}, {1}}},
	`{` + servers + `, "super_pod_list": [{"server_list": [{"server_id": "b"}]}, {"server_list": [{"server_id": "a"}]}]}`: {{{1}}, {{0, 2}}},

	"a slots=2\n\n# spare\nb slots = 1 max_slots=8 # small\n": {{{0, 1}, {2}}},
	"a:2\nme@10.0.0.2:1\n[fe80::1]:2\nfe80::2\n":              {{{0, 1}, {2}, {3, 4}, {5}}},
	"a\nb\tmax-slots=2\nA\n":                                  {{{0, 1}, {2, 3}}},
}

func TestParse(t *testing.T) {
	for text, want := range files {
		utf16, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		for _, saved := range []string{text, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"), utf16} {
			got, err := topology.Parse([]byte(saved))
			require.NoError(t, err, saved)
			assert.Equal(t, want, got.Pods, saved)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "the file is empty",
		"// mine\n{" + servers + "}":    "as a rank table: line 1: invalid character '/'",
		"topo { }":                      "no ranks",
		"topo { pods { servers { } } }": "as a prototxt: the topology has no ranks",
		"topo { pods { server { } } }":  "unknown field: server",
		"topo { pods { servers { phyIds: 1 phyIds: 1 } } }":                            "phyIds 1 twice",
		"topo { pods { servers { phyIds: 1 } } pods { } }":                             "pod 1 has no servers",
		"topo " + strings.Repeat("{ pods ", 100_000):                                   "unknown field: pods",
		"{\n\"server_list\": [,]}":                                                     "as a rank table: line 2",
		`{"group_list": []}`:                                                           "no server_list",
		`{"server_count": 3, ` + servers + `}`:                                         `server_count is "3", but server_list has 2`,
		`{` + strings.Replace(servers, `"2"`, `"0"`, 1) + `}`:                          "rank 0 appears twice",
		`{` + strings.Replace(servers, `"2"`, `"5"`, 1) + `}`:                          "rank 5 is not between 0 and 2",
		`{` + strings.Replace(servers, `"2"`, `"two"`, 1) + `}`:                        `rank_id "two"`,
		`{` + servers + `, "super_pod_list": [{"server_list": [{"server_id": "a"}]}]}`: `server "b" is in no pod`,
		`{` + servers + `, "super_pod_list": [{"server_list": [{"server_id": "c"}]}]}`: `names server "c"`,
		"a slots=2\nb slot=2":                                                          `as a host file: line 2: "slot=2" is not understood`,
		"a slots=0":                                                                    `"0" is not a number of slots`,
		"a:":                                                                           "is not a number of slots",
		"node[1-4] slots=8":                                                            "is not a host name",
		"a slots=65536\nb":                                                             "more ranks than the limit",
	} {
		_, err := topology.Parse([]byte(text))
		assert.ErrorContains(t, err, want, "%.80s", text)
	}
}

// TestCorpus reads public files, which are kept beside the repository and not in it.
func TestCorpus(t *testing.T) {
	const dir = "../../../../../../shared/corpus/topology"
	index, err := os.ReadFile(filepath.Join(dir, "EXPECTED.tsv"))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("there is no corpus at", dir)
	}
	require.NoError(t, err)
	rows := strings.Split(strings.TrimSpace(string(index)), "\n")[1:]
	require.NotEmpty(t, rows)
	for _, row := range rows {
		fields := strings.Split(row, "\t")
		data, err := os.ReadFile(filepath.Join(dir, fields[0]))
		require.NoError(t, err)
		got, err := topology.Parse(data)
		require.NoError(t, err)
		assert.Equal(t, strings.Join(fields[2:5], " "), fmt.Sprint(len(got.Pods), got.Servers(), got.Ranks()), fields[0])
	}
}

func FuzzParse(f *testing.F) {
	for text := range files {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if got, err := topology.Parse(data); err == nil {
			require.NoError(t, got.Validate())
		}
	})
}
