package cgen

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/accelkit/accelkit/internal/compiler/ir"
)

// line is a line of C, and the Go line that it stands for, if any. An empty one
// is not printed, so it can be a placeholder for text that is known only later.
type line struct {
	text string
	pos  ir.Pos
}

// blank is the text of a line that is printed empty.
const blank = " "

// printLines indents by braces, and adds a #line wherever C's count would differ from Go's.
func printLines(b *strings.Builder, lines []line) {
	const maxIndent = 16 // keeps the text's size in proportion to the source's
	var next ir.Pos
	depth := 0
	for _, l := range lines {
		if l.text == "" {
			continue
		}
		switch {
		case l.pos.Line <= 0:
		case l.pos.File != next.File:
			fmt.Fprintf(b, "#line %d %s\n", l.pos.Line, quote(l.pos.File))
			next = l.pos
		case l.pos.Line != next.Line:
			fmt.Fprintf(b, "#line %d\n", l.pos.Line)
			next = l.pos
		}
		for text := range strings.SplitSeq(l.text, "\n") {
			if strings.HasPrefix(text, "}") {
				depth--
			}
			if text != blank {
				b.WriteString(strings.Repeat("\t", min(depth, maxIndent)))
				b.WriteString(text)
			}
			b.WriteByte('\n')
			next.Line++
			if strings.HasSuffix(text, "{") {
				depth++
			}
		}
	}
}

// quote returns a C string of any bytes. The question mark could begin a trigraph.
func quote(s string) string {
	var b strings.Builder
	b.WriteByte('"')
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' || c == '?' {
			fmt.Fprintf(&b, `\%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	b.WriteByte('"')
	return b.String()
}

// namer makes distinct C names out of Go's.
//
// No Go name reaches C as it is, for it might be a keyword or a vendor's macro.
// Variables and fields end in an underscore, and nothing else does; the rest
// take a prefix that no helper has.
type namer map[string]int

func (n namer) global(prefix, name string) string { return n.unique(prefix + "_" + letters(name)) }

func (n namer) local(name string) string {
	name = letters(name)
	if name[0] <= '9' {
		name = "v" + name
	}
	return n.unique(strings.ToLower(name[:1])+name[1:]) + "_"
}

func (n namer) unique(base string) string {
	name := base
	for n[name] != 0 {
		n[base]++
		name = base + "_" + strconv.Itoa(n[base])
	}
	n[name] = 1
	return name
}

// letters keeps a name's ASCII letters and digits, with one underscore for whatever lies between.
func letters(name string) string {
	const maxLen = 64
	words := strings.FieldsFunc(name[:min(len(name), maxLen)], func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
	})
	if len(words) == 0 {
		return "x"
	}
	return strings.Join(words, "_")
}
