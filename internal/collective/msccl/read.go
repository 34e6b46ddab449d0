package msccl

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/accelkit/accelkit/internal/collective/schedule"
	"github.com/accelkit/accelkit/internal/collective/verify"
)

// A file past any of these gets an error, and no verdict.
const (
	MaxFileBytes = 128 << 20

	maxGPUs       = 4096
	maxElements   = schedule.MaxSignal
	maxDepth      = 32
	maxAttributes = 64
	maxNumber     = 1 << 40
)

// reader builds an algo from the elements of a file. It keeps the first error.
type reader struct {
	decoder *xml.Decoder
	element xml.StartElement
	err     error

	algo  algo
	ngpus int
}

// read parses a file. An error that is not a verify.ErrLimit means that it is malformed.
func (r *reader) read(data []byte) error {
	text := transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	r.decoder = xml.NewDecoder(text)
	// It is UTF-8 by now, whatever it declares, and all that matters in it is ASCII.
	r.decoder.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil }

	var path []string
	for elements := 0; r.err == nil; {
		token, err := r.decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && elements > 0:
			return r.algo.arrange(r.ngpus)
		case errors.Is(err, io.EOF):
			return errors.New("there is no <algo> element")
		case err != nil:
			return err
		}
		switch t := token.(type) {
		case xml.StartElement:
			if elements++; elements > maxElements || len(path) == maxDepth || len(t.Attr) > maxAttributes {
				return fmt.Errorf("%w: a file may have %d elements, nested %d deep, with %d attributes each", verify.ErrLimit, maxElements, maxDepth, maxAttributes)
			}
			r.element, path = t, append(path, t.Name.Local)
			r.open(path, elements == 1)
		case xml.EndElement:
			path = path[:len(path)-1]
		case xml.CharData:
			if len(path) == 0 && len(bytes.TrimSpace(t)) > 0 {
				line, _ := r.decoder.InputPos()
				return fmt.Errorf("line %d: there is text outside <algo>, so this is not MSCCL XML", line)
			}
		}
	}
	return r.err
}

var hierarchy = []string{"algo", "gpu", "tb", "step"}

// open reads the element at the end of path. Elements outside the hierarchy are ignored.
func (r *reader) open(path []string, first bool) {
	switch {
	case len(path) == 1 && (!first || path[0] != "algo"):
		r.failf("is at the top, where there must be one <algo> and nothing else")
	case len(path) > len(hierarchy) || !slices.Equal(path, hierarchy[:len(path)]):
	default:
		[]func(){r.readAlgo, r.readGPU, r.readBlock, r.readStep}[len(path)-1]()
	}
}

func (r *reader) readAlgo() {
	a := &r.algo
	r.ngpus = int(r.number("ngpus", 1, maxNumber))
	a.kind = lookUp(r, "coll", strings.ReplaceAll(r.required("coll"), "_", ""), collectives)
	a.buffering = oneOf(r, "proto", protocols)
	r.number("nchannels", 0, maxNumber)
	a.chunks = r.number("nchunksperloop", 1, maxNumber)
	inPlace := r.number("inplace", 0, 1) == 1
	outOfPlace := !inPlace
	if _, ok := r.attribute("outofplace"); ok {
		outOfPlace = r.number("outofplace", 0, 1) == 1
	}
	if outOfPlace {
		a.placements = append(a.placements, verify.OutOfPlace)
	}
	if inPlace {
		a.placements = append(a.placements, verify.InPlace)
	}

	switch {
	case r.err != nil:
	case r.ngpus > maxGPUs:
		r.err = fmt.Errorf("%w: ngpus is %d, and %d can be checked", verify.ErrLimit, r.ngpus, maxGPUs)
	case len(a.placements) == 0:
		r.failf("is neither inplace nor outofplace, so it would never run")
	case a.hasShares() && a.chunks%int64(r.ngpus) != 0:
		r.failf("has nchunksperloop=%d, which %d ranks cannot share equally", a.chunks, r.ngpus)
	}
}

func (r *reader) readGPU() {
	g := gpu{id: int(r.number("id", 0, int64(r.ngpus-1)))}
	for b, name := range bufferNames {
		g.declared[b] = r.number(name+"_chunks", 0, maxNumber)
	}
	r.algo.gpus = append(r.algo.gpus, g)
}

func (r *reader) readBlock() {
	g := last(r.algo.gpus)
	b := block{
		id:   int(r.number("id", 0, maxNumber)),
		send: int(r.number("send", none, int64(r.ngpus-1))),
		recv: int(r.number("recv", none, int64(r.ngpus-1))),
	}
	if b.send == none && b.recv == none {
		b.channel = int(r.number("chan", none, maxNumber))
	} else {
		b.channel = int(r.number("chan", 0, maxNumber))
	}
	if b.send == g.id || b.recv == g.id {
		r.failf("connects rank %d to itself", g.id)
	}
	g.blocks = append(g.blocks, b)
}

func (r *reader) readStep() {
	b := last(last(r.algo.gpus).blocks)
	s := step{
		s:        int(r.number("s", 0, maxNumber)),
		op:       oneOf(r, "type", operations),
		depBlock: int(r.number("depid", none, maxNumber)),
		depStep:  int(r.number("deps", none, maxNumber)),
		signals:  r.number("hasdep", 0, 1) == 1,
	}
	if r.err != nil || s.op == nop && s.depBlock == none {
		return
	}
	if s.op == nop {
		s.signals = false
	} else {
		s.count = r.number("cnt", 0, maxNumber)
	}
	if s.op.readsSrc {
		s.src = r.operand("srcbuf", "srcoff")
	}
	if s.op.writesDst {
		s.dst = r.operand("dstbuf", "dstoff")
	}

	var flaw string
	switch {
	case s.op.sends && b.send == none:
		flaw = "sends, but its block has no send peer"
	case s.op.receives && b.recv == none:
		flaw = "receives, but its block has no recv peer"
	case s.depBlock == none && len(b.steps) > 0 && last(b.steps).op == nop:
		flaw = "follows a nop that waits, and so must have a depid too"
	}
	if flaw != "" {
		r.failf("%d of rank %d block %d %s", s.s, last(r.algo.gpus).id, b.id, flaw)
	}
	b.steps = append(b.steps, s)
}

func (r *reader) operand(buffer, offset string) schedule.Place {
	return schedule.Place{Rank: last(r.algo.gpus).id, Buffer: oneOf(r, buffer, buffers), Offset: r.number(offset, -maxNumber, maxNumber)}
}

func last[T any](s []T) *T { return &s[len(s)-1] }

func (r *reader) failf(format string, args ...any) {
	if r.err == nil {
		line, _ := r.decoder.InputPos()
		r.err = fmt.Errorf("line %d: <%.40s> %s", line, r.element.Name.Local, fmt.Sprintf(format, args...))
	}
}

func (r *reader) attribute(name string) (value string, ok bool) {
	for _, a := range r.element.Attr {
		if a.Name.Local != name {
			continue
		}
		if ok {
			r.failf("has %s twice", name)
		}
		value, ok = strings.TrimSpace(a.Value), true
	}
	return value, ok
}

func (r *reader) required(name string) string {
	value, ok := r.attribute(name)
	if !ok {
		r.failf("has no %s", name)
	}
	return value
}

func (r *reader) number(name string, lo, hi int64) int64 {
	text := r.required(name)
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case r.err != nil:
	case n > hi && hi == maxNumber:
		r.failf("has %s=%.40q, and numbers up to %d can be checked", name, text, hi)
		r.err = fmt.Errorf("%w: %w", verify.ErrLimit, r.err)
	case err != nil:
		r.failf("has %s=%.40q, which is not an integer", name, text)
	case n < lo:
		r.failf("has %s=%d, which is below %d", name, n, lo)
	case n > hi:
		r.failf("has %s=%d, which is above %d", name, n, hi)
	}
	return n
}

func oneOf[T any](r *reader, name string, choices map[string]T) T {
	return lookUp(r, name, r.required(name), choices)
}

func lookUp[T any](r *reader, name, text string, choices map[string]T) T {
	choice, ok := choices[text]
	if !ok {
		r.failf("has %s=%.40q, which is not one of %s", name, text, strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
	}
	return choice
}

// arrange sorts the GPUs and blocks by id, and checks the rules that span several elements.
func (a *algo) arrange(ngpus int) error {
	if err := sortByID(a.gpus, ngpus, func(g gpu) int { return g.id }); err != nil {
		return fmt.Errorf("ngpus is %d, but <gpu> %w", ngpus, err)
	}
	for _, g := range a.gpus {
		if err := sortByID(g.blocks, len(g.blocks), func(b block) int { return b.id }); err != nil {
			return fmt.Errorf("on rank %d, <tb> %w", g.id, err)
		}
		type end struct {
			direction     string
			peer, channel int
		}
		owners := map[end]int{}
		for i, b := range g.blocks {
			for _, e := range []end{{"send to", b.send, b.channel}, {"receive from", b.recv, b.channel}} {
				if other, taken := owners[e]; taken && e.peer != none {
					return fmt.Errorf("rank %d blocks %d and %d both %s rank %d on channel %d", g.id, other, b.id, e.direction, e.peer, e.channel)
				}
				owners[e] = b.id
			}
			for _, s := range b.steps {
				if s.depBlock >= len(g.blocks) {
					return fmt.Errorf("rank %d block %d step %d depends on block %d, which does not exist", g.id, b.id, s.s, s.depBlock)
				}
			}
			// A nop at the end has no step to pass its wait to, and the executor drops it.
			for len(b.steps) > 0 && last(b.steps).op == nop {
				b.steps = b.steps[:len(b.steps)-1]
			}
			g.blocks[i] = b
		}
	}
	return nil
}

// sortByID sorts elements whose ids must be 0 to n-1.
func sortByID[T any](elements []T, n int, id func(T) int) error {
	slices.SortFunc(elements, func(a, b T) int { return id(a) - id(b) })
	for i := range max(n, len(elements)) {
		if i >= len(elements) || id(elements[i]) > i {
			return fmt.Errorf("%d is missing", i)
		}
		if id(elements[i]) < i {
			return fmt.Errorf("%d appears twice", i-1)
		}
	}
	return nil
}
