package msccl_test

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/accelkit/accelkit/internal/collective/msccl"
	"github.com/accelkit/accelkit/internal/collective/verify"
)

// sample returns a file of testdata, with the first occurrence of each old text replaced by the new.
func sample(t testing.TB, name string, oldNew ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name+".xml"))
	require.NoError(t, err)
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	for i := 0; i < len(oldNew); i += 2 {
		require.Contains(t, text, oldNew[i])
		text = strings.Replace(text, oldNew[i], oldNew[i+1], 1)
	}
	return text
}

func check(t *testing.T, text string, o msccl.Options) msccl.Result {
	t.Helper()
	r, err := msccl.Check([]byte(text), o)
	require.NoError(t, err)
	return r
}

func TestVerdicts(t *testing.T) {
	const idleNop = `<step s="9" type="nop" srcbuf="i" srcoff="-1" dstbuf="o" dstoff="-1" cnt="0" depid="-1" deps="-1" hasdep="0"/>`
	for _, c := range []struct {
		file    string
		edits   []string
		verdict verify.Verdict
		detail  string
	}{
		{"allreduce", nil, verify.OK, "out of place and in place"},
		{"reducescatter", nil, verify.OK, "out of place and in place"},
		{"reduce", nil, verify.OK, "out of place"},
		{"reduce", []string{`inplace="0"`, `inplace="1"`}, verify.OK, "in place"},
		{"allgather", []string{`"Simple"`, `"LL128"`}, verify.OK, "in place"},
		{"allreduce", []string{`dstoff="1"`, `dstoff="0"`, `"allreduce" inplace="1"`, `"custom" inplace="0"`}, verify.OK, ""},
		{"allreduce", []string{`dstbuf="o" dstoff="0"`, `dstbuf="s" dstoff="-7"`, `</tb>`, `<copy/></tb>`}, verify.OK, ""},
		{"reduce", []string{`<step s="0" type="r"`, idleNop + `<step s="0" type="r"`}, verify.OK, ""},

		{"allreduce", []string{`</algo>`, ``}, verify.Malformed, "unexpected EOF"},
		{"allreduce", []string{`</algo>`, `</algo><algo/>`}, verify.Malformed, "one <algo> and nothing else"},
		{"allreduce", []string{` nchannels="1"`, ``}, verify.Malformed, "line 2: <algo> has no nchannels"},
		{"allreduce", []string{`coll="allreduce"`, `coll="sum"`}, verify.Malformed, `coll="sum", which is not one of allgather,`},
		{"allreduce", []string{`cnt="1"`, `cnt="one"`}, verify.Malformed, `line 5: <step> has cnt="one", which is not an integer`},
		{"allreduce", []string{`cnt="1"`, `cnt="1" cnt="2"`}, verify.Malformed, "has cnt twice"},
		{"allreduce", []string{`ngpus="3"`, `ngpus="4"`}, verify.Malformed, "<gpu> 3 is missing"},
		{"allreduce", []string{`<gpu id="1"`, `<gpu id="0"`, `recv="0"`, `recv="1"`}, verify.Malformed, "<gpu> 0 appears twice"},
		{"allreduce", []string{`send="1"`, `send="3"`}, verify.Malformed, "send=3, which is above 2"},
		{"allreduce", []string{`send="1"`, `send="0"`}, verify.Malformed, "connects rank 0 to itself"},
		{"allreduce", []string{`send="1"`, `send="-1"`}, verify.Malformed, "no send peer"},
		{"reduce", []string{`inplace="0"`, `inplace="0" outofplace="0"`}, verify.Malformed, "would never run"},
		{"reducescatter", []string{`nchunksperloop="3"`, `nchunksperloop="4"`}, verify.Malformed, "3 ranks cannot share"},
		{"reduce", []string{`recv="2"`, `recv="0"`}, verify.Malformed, "rank 1 blocks 0 and 1 both receive from rank 0 on channel 0"},
		{"reduce", []string{`depid="1"`, `depid="-1"`}, verify.Malformed, "follows a nop that waits"},
		{"reduce", []string{`depid="1"`, `depid="3"`}, verify.Malformed, "depends on block 3, which does not exist"},

		{"allreduce", []string{`type="rcs"`, `type="r"`}, verify.Unmatched, "rank 1 block 0 step 4 (r) has no partner"},
		{"reduce", []string{`cnt="2"`, `cnt="1"`}, verify.Unmatched, "sends cnt=1, but its partner, rank 1 block 0 step 0 (r), receives cnt=2"},

		{"reduce", []string{`s_chunks="4"`, `s_chunks="3"`}, verify.Bounds, "writes r1.s[2:4], but s_chunks is 3"},
		{"allreduce", []string{`srcoff="0"`, `srcoff="-1"`}, verify.Bounds, "reads r0.i[-1]"},
		{"reducescatter", []string{`coll="reduce_scatter"`, `coll="reducescatter" minBytes="0" maxBytes="0"`, `o_chunks="1"`, `o_chunks="3"`, `type="rrc" srcbuf="i" srcoff="0" dstbuf="o" dstoff="0"`, `type="rrc" srcbuf="i" srcoff="0" dstbuf="o" dstoff="1"`},
			verify.Bounds, "writes r0.o[1], but that buffer ends at 1"},

		{"allgather", nil, verify.Deadlock, "rank 0 block 0 step 2 (s), waiting for room to send to rank 1 -> rank 1 block 0 step 2 (s), " +
			"waiting for room to send to rank 0 -> back to the first; it needs connections that hold 3 sends, and these hold 2"},
		{"reduce", []string{`hasdep="1"`, `hasdep="0"`}, verify.Deadlock, "nothing ever signals rank 1 block 2 step 1 (nop), waiting for step 0 of block 0; no amount"},
		{"reduce", []string{`<step s="0" type="r"`, idleNop + `<step s="1" type="r"`, `depid="0" deps="0"`, `depid="0" deps="1"`}, verify.Deadlock, "nothing ever signals"},

		{"reduce", []string{`depid="0" deps="0"`, `depid="-1" deps="-1"`}, verify.Race, "rank 1 block 0 step 0 (r) writes r1.s[0:2] and rank 1 block 2 step 2 (re) reads it"},
		{"reduce", []string{`type="cpy" srcbuf="i" srcoff="0"`, `type="cpy" srcbuf="s" srcoff="1"`}, verify.Race, "r1.s["},

		{"allreduce", []string{`srcoff="0"`, `srcoff="1"`}, verify.WrongResult, "includes r0.i[1], which is misplaced"},
		{"allreduce", []string{`type="rrs"`, `type="rcs"`, `inplace="1"`, `inplace="0"`}, verify.WrongResult, "r0.o[2] lacks the contribution of rank 0"},
		{"reduce", []string{`type="re" srcbuf="s" srcoff="2"`, `type="re" srcbuf="s" srcoff="0"`}, verify.WrongResult, "with rank 1, the nearest, r1.o[0:2] has rank 0's contribution twice"},
		{"reduce", []string{`type="re" srcbuf="s" srcoff="0"`, `type="cpy" srcbuf="s" srcoff="0"`}, verify.WrongResult, "lacks the contribution of rank 1; last written by rank 1 block 2 step 3 (re)"},
		{"allgather", []string{`"Simple"`, `"LL"`, `inplace="1"`, `inplace="1" outofplace="1"`}, verify.WrongResult, "out of place: r0.o[0:3] is never written; it should hold r0.i[0:3]"},

		{"oneshot", nil, verify.OrderDiffers, "r0.o[0] is ((r0+r1)+r2) but r1.o[0] is ((r1+r2)+r0)"},
	} {
		r := check(t, sample(t, c.file, c.edits...), msccl.Options{})
		assert.Equal(t, c.verdict, r.Verdict, "%s %q: %s", c.file, c.edits, r.Detail)
		assert.Contains(t, r.Detail, c.detail, "%s %q", c.file, c.edits)
	}
}

// file writes a schedule of two ranks. A block is "send recv: steps", and a step "type src dst [depid deps] [!]".
func file(attributes string, ranks ...[]string) string {
	var b strings.Builder
	fmt.Fprintf(&b, `<algo name="" proto="Simple" nchannels="1" ngpus="2" nchunksperloop="2" minBytes="0" maxBytes="0" outofplace="%d" %s>`,
		strings.Count(attributes, `inplace="0"`), attributes)
	for rank, blocks := range ranks {
		fmt.Fprintf(&b, `<gpu id="%d" i_chunks="2" o_chunks="2" s_chunks="2">`, rank)
		for id, block := range blocks {
			peers, steps, _ := strings.Cut(block, ":")
			send, recv, _ := strings.Cut(peers, " ")
			fmt.Fprintf(&b, `<tb id="%d" send="%s" recv="%s" chan="0">`, id, send, recv)
			for s, step := range strings.Split(steps, ",") {
				f := append(strings.Fields(strings.ReplaceAll(strings.TrimSuffix(step, "!"), "-", "i-1")), "-1", "-1")
				fmt.Fprintf(&b, `<step s="%d" type="%s" srcbuf="%s" srcoff="%s" dstbuf="%s" dstoff="%s" cnt="1" depid="%s" deps="%s" hasdep="%d"/>`,
					s, f[0], f[1][:1], f[1][1:], f[2][:1], f[2][1:], f[3], f[4], strings.Count(step, "!"))
			}
			b.WriteString("</tb>")
		}
		b.WriteString("</gpu>")
	}
	return b.String() + "</algo>"
}

func TestAnyRootWillDo(t *testing.T) {
	for attributes, ranks := range map[string][][]string{
		`coll="broadcast" inplace="1"`: {{"-1 1: r - o0, r - o1"}, {"0 -1: s i0 -, s i1 -"}},
		`coll="scatter" inplace="0"`:   {{"-1 1: r - o0"}, {"0 -1: s i0 -, cpy i1 o0"}},
		`coll="scatter" inplace="1"`:   {{"-1 1: r - o0"}, {"0 -1: s i0 -"}},
		`coll="gather" inplace="0"`:    {{"1 -1: s i0 -"}, {"-1 0: r - o0, cpy i0 o1"}},
		`coll="gather" inplace="1"`:    {{"1 -1: s i0 -"}, {"-1 0: r - o0, cpy i0 o1"}},
	} {
		r := check(t, file(attributes, ranks...), msccl.Options{})
		assert.Equal(t, verify.OK, r.Verdict, "%s: %s", attributes, r.Detail)

		ranks[0][0] += ", cpy s0 i0, cpy s0 o0"
		ranks[1][0] += ", cpy s0 o0"
		assert.Equal(t, verify.WrongResult, check(t, file(attributes, ranks...), msccl.Options{}).Verdict, attributes)
	}
}

func TestWaitingForRoomOrdersNothing(t *testing.T) {
	// Rank 1's third send has room only once rank 0 has written s0 and received.
	// Were that an order, it would reach rank 0's second block, which reads s0.
	text := file(`coll="custom" inplace="0"`,
		[]string{"-1 1: cpy i0 s0, r - o0, r - o0, r - o0", "-1 1: r - o1, cpy s0 o1"},
		[]string{"0 -1: s i0 -, s i0 -, s i0 - !", "0 -1: s i0 - 0 2"})
	text = strings.NewReplacer(`id="1" send="-1" recv="1" chan="0"`, `id="1" send="-1" recv="1" chan="1"`,
		`id="1" send="0" recv="-1" chan="0"`, `id="1" send="0" recv="-1" chan="1"`).Replace(text)
	r := check(t, text, msccl.Options{})
	assert.Equal(t, verify.Race, r.Verdict)
	assert.Contains(t, r.Detail, "r0.s[0]")
	assert.Equal(t, verify.OK, check(t, text, msccl.Options{Options: verify.Options{SkipRaces: true}}).Verdict)
}

func TestADependencyTakesALaterSignal(t *testing.T) {
	text := file(`coll="custom" inplace="0"`, []string{"-1 -1: cpy i0 s0, cpy i1 s1 !", "-1 -1: cpy s1 o0 0 0"}, nil)
	assert.Equal(t, verify.OK, check(t, text, msccl.Options{}).Verdict)
}

func TestBuffering(t *testing.T) {
	assert.Equal(t, verify.OK, check(t, sample(t, "allgather"), msccl.Options{Buffering: 3}).Verdict)
	// A step that receives and sends needs data and room at once.
	r := check(t, sample(t, "allreduce"), msccl.Options{Buffering: 1})
	assert.Equal(t, verify.Deadlock, r.Verdict)
	assert.Contains(t, r.Detail, "hold 2 sends, and these hold 1")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := sample(t, "oneshot")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`<?xml version="1.0" encoding="UTF-16"?>` + clean)
	require.NoError(t, err)
	want := check(t, clean, msccl.Options{}).Finding
	for name, text := range map[string]string{
		"BOM":      "\ufeff" + clean,
		"CRLF":     strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":   utf16,
		"Latin-1":  `<?xml version="1.0" encoding="ISO-8859-1"?>` + strings.Replace(clean, "oneshot", "caf\xe9", 1),
		"comments": strings.ReplaceAll(clean, "\n", "<!-- <step> -->\n"),
		"order":    strings.ReplaceAll(clean, `deps="-1" hasdep="0"`, "hasdep = '0'\n\tdeps=' -1 '"),
	} {
		got := check(t, text, msccl.Options{}).Finding
		if name == "CRLF" || name == "comments" {
			assert.Equal(t, want, got, name)
			continue
		}
		// No runtime loads the others, but the schedule in them is still proved.
		assert.Equal(t, verify.Malformed, got.Verdict, name)
		assert.Contains(t, got.Detail, "apart from that, it is order-differs: "+want.Detail, name)
	}
}

func TestLimits(t *testing.T) {
	for name, edits := range map[string][]string{
		"ranks":   {`ngpus="3"`, `ngpus="1000000000"`},
		"chunks":  {`nchunksperloop="3"`, `nchunksperloop="99999999999999999999"`},
		"nesting": {`<gpu`, strings.Repeat("<a>", 100) + "<gpu"},
	} {
		_, err := msccl.Check([]byte(sample(t, "allreduce", edits...)), msccl.Options{})
		assert.ErrorIs(t, err, verify.ErrLimit, name)
	}

	// Within them, the number of chunks costs nothing.
	text := strings.NewReplacer(`="2"`, `="200000000000"`, `="4"`, `="400000000000"`).Replace(
		sample(t, "reduce", `<gpu id="2"`, `<gpu id='2'`, `<tb id="2"`, `<tb id='2'`, `recv="2"`, `recv='2'`))
	assert.Contains(t, check(t, text, msccl.Options{}).Detail, "apart from that, it is ok")
}

// TestCorpus checks public files, which are kept beside the repository and not in it.
func TestCorpus(t *testing.T) {
	const dir = "../../../../shared/corpus/msccl"
	index, err := os.ReadFile(filepath.Join(dir, "EXPECTED.tsv"))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("there is no corpus at", dir)
	}
	require.NoError(t, err)
	table := csv.NewReader(strings.NewReader(string(index)))
	table.Comma, table.LazyQuotes = '\t', true
	rows, err := table.ReadAll()
	require.NoError(t, err)
	require.Greater(t, len(rows), 1)

	for _, row := range rows[1:] {
		t.Run(row[0], func(t *testing.T) {
			data, err := os.ReadFile(filepath.Join(dir, row[0]))
			require.NoError(t, err)
			r := check(t, string(data), msccl.Options{})
			assert.Equal(t, row[2:4], []string{strconv.Itoa(r.Ranks), r.Verdict.String()}, r.Detail)

			var depth int
			if _, hint, ok := strings.Cut(row[4], "[min-depth="); ok {
				_, err := fmt.Sscan(strings.TrimSuffix(hint, "]"), &depth)
				require.NoError(t, err)
				assert.NotEqual(t, verify.Deadlock, check(t, string(data), msccl.Options{Buffering: depth}).Verdict)
			}
			if depth > 1 {
				assert.Contains(t, check(t, string(data), msccl.Options{Buffering: 1}).Detail, fmt.Sprintf("hold %d sends", depth))
			}
		})
	}
}

func FuzzCheck(f *testing.F) {
	for _, name := range []string{"allreduce", "reducescatter", "reduce", "allgather", "oneshot"} {
		f.Add([]byte(sample(f, name)), uint8(0))
	}
	f.Fuzz(func(t *testing.T, data []byte, buffering uint8) {
		r, err := msccl.Check(data, msccl.Options{Buffering: int(buffering)})
		if err != nil {
			require.ErrorIs(t, err, verify.ErrLimit)
			return
		}
		require.NotEmpty(t, r.Detail)
		// What the reader lets through must lower to a program of the right shape.
		require.Equal(t, r.Verdict == verify.Malformed, r.Program == nil, r.Detail)
		if r.Program != nil {
			for _, step := range r.Program.Timeline() {
				require.NotEmpty(t, r.Program.Names().Task(step.Ref))
			}
		}
	})
}
