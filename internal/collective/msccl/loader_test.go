package msccl_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/accelkit/accelkit/internal/collective/msccl"
	"github.com/accelkit/accelkit/internal/collective/verify"
)

// loadable returns a sample that every runtime loads, with edits.
func loadable(t *testing.T, oldNew ...string) string {
	return sample(t, "allreduce", append([]string{` inplace=`, ` minBytes="0" maxBytes="64" inplace=`}, oldNew...)...)
}

// idleBlocks returns n blocks with ids from 1, and the end of the GPU.
func idleBlocks(n int, steps string) string {
	var b strings.Builder
	for id := range n {
		fmt.Fprintf(&b, `<tb id="%d" send="-1" recv="-1" chan="0">%s</tb>`, id+1, steps)
	}
	return b.String() + "</gpu>"
}

func TestWhatNoRuntimeLoadsIsMalformed(t *testing.T) {
	const idle = `<step s="0" type="nop" srcbuf="i" srcoff="-1" dstbuf="o" dstoff="-1" cnt="0" depid="-1" deps="-1" hasdep="0"/>`
	for want, edits := range map[string][]string{
		"line 1: there is an XML declaration":   {`<!--`, `<?xml version="1.0"?><!--`},
		"byte-order mark":                       {`<!--`, "\ufeff<!--"},
		"a comment's first word":                {`<!--`, `<!--===`},
		`line 3: there is "\t" between tags`:    {`  <gpu`, "\t<gpu"},
		`there is "x" between tags`:             {`</tb>`, `x</tb>`},
		"<gpu> has a tab or a line break":       {` i_chunks`, "\n i_chunks"},
		"<tb> has a tab or a line break":        {` chan`, " \tchan"},
		`must write cnt="..."`:                  {`cnt="1"`, `cnt='1'`},
		`must write chan="..."`:                 {`chan=`, `chan =`},
		"has a namespace prefix":                {`<step`, `<x:step`},
		"an end tag has more":                   {`</tb>`, `</tb >`},
		"more than 254 bytes":                   {`name="`, `name="` + strings.Repeat("n", 300)},
		"has hasdep after the 16 attributes":    {` hasdep`, `         hasdep`},
		"line 5: <step> has no dstoff":          {` dstoff="0"`, ``},
		`dstbuf="unused", which is not known`:   {`dstbuf="o"`, `dstbuf="unused"`},
		`type=" s", which is not known`:         {`type="s"`, `type=" s"`},
		`coll="all_reduce", which is not known`: {`coll="allreduce"`, `coll="all_reduce"`},
		"not be read as a decimal":              {`s_chunks="0"`, `s_chunks="010"`},
		"cnt=72, which is above 71":             {`cnt="1"`, `cnt="72"`},
		"s=256, which is above 255":             {`s="0" type`, `s="256" type`},
		"chan=-1, which is below 0":             {`</gpu>`, `<tb id="1" send="-1" recv="-1" chan="-1"/></gpu>`},
		"chan=129, which is above 128":          {`chan="0"`, `chan="129"`},
		"id=1024, which is above 1023":          {`</gpu>`, idleBlocks(1024, "")},
		"past the 4095 elements":                {`</gpu>`, idleBlocks(63, strings.Repeat(idle, 64))},
		// Each runtime has a reason of its own.
		"has no name; RCCL would not load it: line 2: <algo> has no minBytes": {` name="allreduce"`, ``, ` minBytes="0"`, ``},
	} {
		r := check(t, loadable(t, edits...), msccl.Options{})
		assert.Equal(t, verify.Malformed, r.Verdict, want)
		assert.Contains(t, r.Detail, want)
	}
}

func TestAChannelHasRoomFor32Peers(t *testing.T) {
	for peers, want := range map[int]verify.Verdict{32: verify.OK, 33: verify.Malformed} {
		const step = `<step s="0" type="%s" srcbuf="i" srcoff="0" dstbuf="o" dstoff="0" cnt="1" depid="-1" deps="-1" hasdep="0"/>`
		var blocks, others string
		for i := range peers {
			blocks += fmt.Sprintf(`<tb id="%d" send="%d" recv="-1" chan="0">`+step+`</tb>`, i, i+1, "s")
			others += fmt.Sprintf(`<gpu id="%d" i_chunks="1" o_chunks="1" s_chunks="0"><tb id="0" send="-1" recv="0" chan="0">`+step+`</tb></gpu>`, i+1, "r")
		}
		r := check(t, fmt.Sprintf(`<algo name="" proto="LL" nchannels="1" nchunksperloop="1" ngpus="%d" coll="broadcast" inplace="1">`+
			`<gpu id="0" i_chunks="1" o_chunks="1" s_chunks="0">%s</gpu>%s</algo>`, peers+1, blocks, others), msccl.Options{})
		assert.Equal(t, want, r.Verdict, r.Detail)
	}
}

func TestWhatOnlySomeRuntimesRefuseIsNamed(t *testing.T) {
	for want, edits := range map[string][]string{
		"": {`<!--`, `<!--tight--><!----><!--`, `"/>`, `" />`, ` chan`, `  chan`},
		"RCCL would not load it: line 2: <algo> has no minBytes":                                       {` minBytes="0"`, ``},
		"RCCL would not load it: line 2: <algo> has no outofplace":                                     {` outofplace="1"`, ``},
		`RCCL would not load it: line 2: <algo> has coll="custom", which is not known there`:           {`coll="allreduce"`, `coll="custom"`},
		"newer RCCL would not load it: line 5: <step> has s=64, which is above 63":                     {`s="0" type`, `s="64" type`},
		"MSCCL would not load it: line 2: <algo> has no name":                                          {` name="allreduce"`, ``},
		"MSCCL would not load it: line 2: <algo> has minBytes=65, which is not from 0 to maxBytes, 64": {`minBytes="0"`, `minBytes="65"`},
		"MSCCL would not load it: line 2: <algo> has nthreads=100, which is not a multiple of 32":      {` inplace`, ` nthreads="100" inplace`},
		"MSCCL would not load it: line 3: <gpu> has i_chunks=4, where nchunksperloop calls for 3 or 0": {`i_chunks="3"`, `i_chunks="4"`},
	} {
		r := check(t, loadable(t, edits...), msccl.Options{})
		assert.Equal(t, verify.OK, r.Verdict, r.Detail)
		assert.Equal(t, want, r.Refusals)
	}
}
