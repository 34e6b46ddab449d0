package msccl

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The rules of the runtimes' loaders, from MSCCL's src/graph/topo.cc and RCCL's
// src/misc/msccl/msccl_parser.cc. Azure's executor has RCCL's loader.

// runtimes is a set of loaders.
type runtimes uint8

const (
	byMSCCL runtimes = 1 << iota
	byOlderRCCL
	byNewerRCCL

	byRCCL = byOlderRCCL | byNewerRCCL
	byAll  = byMSCCL | byRCCL
)

var runtimeNames = map[runtimes]string{
	byMSCCL: "MSCCL", byOlderRCCL: "older RCCL", byNewerRCCL: "newer RCCL", byRCCL: "RCCL",
	byMSCCL | byOlderRCCL: "MSCCL and older RCCL", byMSCCL | byNewerRCCL: "MSCCL and newer RCCL", byAll: "MSCCL and RCCL",
}

// limit is the highest value of an attribute that some loaders take.
type limit struct {
	by      runtimes
	highest int64
}

// Each list has the most lenient limit first.
var (
	stepLimits    = []limit{{byAll, 255}, {byNewerRCCL, 63}}
	blockLimits   = []limit{{byAll, 1023}, {byMSCCL | byNewerRCCL, 215}, {byNewerRCCL, 63}}
	channelLimits = []limit{{byAll, 128}, {byMSCCL | byOlderRCCL, 32}}
	countLimits   = []limit{{byAll, 71}}
	rankLimits    = []limit{{byAll, 1024}}
)

const (
	maxPeersPerChannel = 32
	// maxKeptElements bounds what one rank's loader keeps: <algo>, every <gpu>, and its own blocks and steps.
	maxKeptElements = 4095
	// defaultMaxBytes is what MSCCL takes for a missing maxBytes.
	defaultMaxBytes = 128 << 20
)

var (
	mscclCollectives = []string{"allreduce", "allgather", "reduce", "broadcast", "alltoall", "reduce_scatter", "custom"}
	rcclCollectives  = []string{"allreduce", "allgather", "reduce", "broadcast", "alltoall", "reducescatter", "gather", "scatter"}
)

// refusal is a reason why some loaders would not load a file as it is meant.
type refusal struct {
	by runtimes
	// rule is the same for refusals that differ only in where they are and in their values.
	rule, text string
}

// loader finds what the runtimes' loaders refuse in a file that the reader has accepted.
type loader struct {
	algo     *algo
	refusals []refusal

	tag  tag    // the current element
	coll string // as the file spells it
	// kept and peers are of the current GPU, and block is its current block.
	kept  int
	peers map[channelEnd]int
	block struct{ send, recv channelEnd }
}

// channelEnd is one direction of a channel.
type channelEnd struct {
	channel int64
	sends   bool
}

// refusalsOf says which runtimes would not load a file and why, or returns "". It also reports whether any would.
func refusalsOf(data []byte, a *algo) (text string, loadable bool) {
	l := loader{algo: a}
	if err := scanTags(data, l.open); err != nil {
		// The tags before it may have been misread, so this is the only reason given.
		l.refusals = []refusal{{by: byAll, text: err.Error()}}
	}
	slices.SortStableFunc(l.refusals, func(x, y refusal) int { return cmp.Compare(y.by/byAll, x.by/byAll) }) // those of all first
	var (
		refusing runtimes
		texts    []string
	)
	for i, r := range l.refusals {
		if i == 0 || r.by != l.refusals[i-1].by {
			r.text = runtimeNames[r.by] + " would not load it: " + r.text
		}
		refusing, texts = refusing|r.by, append(texts, r.text)
	}
	return strings.Join(texts, "; "), refusing != byAll
}

// refuse notes a broken rule, the first time. The rule is the attribute and the format.
func (l *loader) refuse(by runtimes, attribute, format string, args ...any) {
	rule := attribute + format
	if !slices.ContainsFunc(l.refusals, func(r refusal) bool { return r.rule == rule && r.by&by == by }) {
		text := fmt.Sprintf("line %d: <%s> %s", l.tag.line, l.tag.name, fmt.Sprintf(format, args...))
		l.refusals = append(l.refusals, refusal{by, rule, text})
	}
}

func (l *loader) open(path []string, t tag) {
	l.tag = t
	if _, local, prefixed := strings.Cut(t.name, ":"); prefixed && slices.Contains(hierarchy, local) {
		l.refuse(byAll, "", "has a namespace prefix")
	}
	if len(path) <= len(hierarchy) && slices.Equal(path, hierarchy[:len(path)]) {
		[]func(){l.checkAlgo, l.checkGPU, l.checkBlock, l.checkStep}[len(path)-1]()
	}
}

// text returns an attribute that some loaders require.
func (l *loader) text(by runtimes, name string) (string, bool) {
	i := slices.IndexFunc(l.tag.attributes, func(a attribute) bool { return a.name == name })
	switch {
	case i >= 0 && i < maxReadAttributes:
		return l.tag.attributes[i].value, true
	case by == 0:
	case i < 0:
		l.refuse(by, name, "has no %s", name)
	default:
		l.refuse(by, name, "has %s after the %d attributes that are read, where each extra space counts as one", name, maxReadAttributes)
	}
	return "", false
}

// number is like text. The loaders read numbers as C does, so it refuses one that they would read as octal.
func (l *loader) number(by runtimes, name string, absent int64) int64 {
	text, ok := l.text(by, name)
	if !ok {
		return absent
	}
	text = strings.TrimSpace(text)
	n, _ := strconv.ParseInt(text, 0, 64) // what is no number is 0 to them too
	if decimal, err := strconv.ParseInt(text, 10, 64); err == nil && decimal != n || strings.Contains(text, "&") {
		l.refuse(byAll, name, "has %s=%.40q, which would not be read as a decimal number", name, text)
	}
	return n
}

func (l *loader) within(name string, limits []limit) int64 {
	n := l.number(byAll, name, 0)
	if i := slices.IndexFunc(limits, func(most limit) bool { return n > most.highest }); i >= 0 {
		l.refuse(limits[i].by, l.tag.name+name, "has %s=%d, which is above %d", name, n, limits[i].highest)
	}
	return n
}

func (l *loader) oneOf(name string, known func(string) bool) string {
	text, ok := l.text(byAll, name)
	if ok && !known(text) {
		l.refuse(byAll, name, "has %s=%.40q, which is not known", name, text)
	}
	return text
}

func keyOf[T any](m map[string]T) func(string) bool {
	return func(key string) bool {
		_, ok := m[key]
		return ok
	}
}

func (l *loader) checkAlgo() {
	l.text(byMSCCL, "name")
	l.within("ngpus", rankLimits)
	l.within("nchannels", []limit{{byMSCCL, 32}})
	l.within("nchunksperloop", nil)
	l.within("inplace", nil)
	l.oneOf("proto", keyOf(protocols))

	var unknownTo runtimes
	if l.coll, _ = l.text(byAll, "coll"); !slices.Contains(mscclCollectives, l.coll) {
		unknownTo |= byMSCCL
	}
	if !slices.Contains(rcclCollectives, l.coll) {
		unknownTo |= byRCCL
	}
	if unknownTo != 0 {
		l.refuse(unknownTo, "coll", "has coll=%.40q, which is not known there", l.coll)
	}

	least, most := l.number(byRCCL, "minBytes", 0), l.number(byRCCL, "maxBytes", defaultMaxBytes)
	if least < 0 || least > most {
		l.refuse(byMSCCL, "minBytes", "has minBytes=%d, which is not from 0 to maxBytes, %d", least, most)
	}
	l.number(byRCCL, "outofplace", 0)
	if threads := l.number(0, "nthreads", 0); threads%32 != 0 {
		l.refuse(byMSCCL, "nthreads", "has nthreads=%d, which is not a multiple of 32", threads)
	}
}

func (l *loader) checkGPU() {
	l.kept, l.peers = 1+len(l.algo.gpus), map[channelEnd]int{}
	l.within("id", nil)
	l.within("s_chunks", nil)
	for _, buffer := range []struct{ name, oneShareIn string }{{"i_chunks", "allgather"}, {"o_chunks", "reduce_scatter"}} {
		want := l.algo.chunks
		if l.coll == buffer.oneShareIn {
			want /= int64(len(l.algo.gpus))
		}
		if n := l.within(buffer.name, nil); n != 0 && n != want && slices.Contains(mscclCollectives, l.coll) {
			l.refuse(byMSCCL, buffer.name, "has %s=%d, where nchunksperloop calls for %d or 0", buffer.name, n, want)
		}
	}
}

// keep counts a block or a step.
func (l *loader) keep() {
	if l.kept++; l.kept > maxKeptElements {
		l.refuse(byAll, "", "is past the %d elements that one rank can load", maxKeptElements)
	}
}

func (l *loader) checkBlock() {
	l.keep()
	l.within("id", blockLimits)
	channel := l.within("chan", channelLimits)
	if channel < 0 {
		l.refuse(byAll, "chan", "has chan=%d, which is below 0", channel)
	}
	l.block.send, l.block.recv = channelEnd{channel, true}, channelEnd{channel, false}
	if l.within("send", nil) != none {
		l.peers[l.block.send]++
	}
	if l.within("recv", nil) != none {
		l.peers[l.block.recv]++
	}
}

// checkStep requires every attribute, even those that the step's type does not use.
func (l *loader) checkStep() {
	l.keep()
	l.within("s", stepLimits)
	for _, name := range []string{"srcoff", "dstoff", "depid", "deps", "hasdep"} {
		l.within(name, nil)
	}
	l.oneOf("srcbuf", keyOf(buffers))
	l.oneOf("dstbuf", keyOf(buffers))
	op := operations[l.oneOf("type", keyOf(operations))]
	if op == nil || op == nop {
		l.within("cnt", nil)
		return
	}
	l.within("cnt", countLimits)
	if op.sends && l.peers[l.block.send] > maxPeersPerChannel || op.receives && l.peers[l.block.recv] > maxPeersPerChannel {
		l.refuse(byAll, "", "uses channel %d, which has more than %d peers in one direction", l.block.send.channel, maxPeersPerChannel)
	}
}
