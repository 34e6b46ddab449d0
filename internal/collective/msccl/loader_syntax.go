package msccl

import (
	"fmt"
	"strings"
)

// The loaders share a parser, which comes from NCCL and takes only a part of XML.
const (
	maxReadAttributes = 16 // later ones are dropped
	maxTokenBytes     = 254
)

// tag is a start tag as that parser sees it.
type tag struct {
	line       int
	name       string
	attributes []attribute
}

type attribute struct{ name, value string }

// tagScanner reads XML that is known to be well formed.
type tagScanner struct {
	rest string
	line int
}

// scanTags calls open with each start tag and the path to it. It stops at the first syntax that the
// loaders' parser refuses or misreads.
func scanTags(data []byte, open func(path []string, t tag)) error {
	s := tagScanner{rest: string(data), line: 1}
	var path []string
	for {
		if s.take(len(s.rest) - len(strings.TrimLeft(s.rest, " \r\n"))); s.rest == "" {
			return nil
		}
		switch {
		case s.skip("<!--"):
			if word := s.until("= >/\r\n"); strings.HasPrefix(s.rest, "=") || len("!--"+word) > maxTokenBytes {
				return s.errorf("a comment's first word is long or has an =, and needs a space before it")
			} else if !strings.HasSuffix(word, "--") || !s.skip(">") {
				comment, _, _ := strings.Cut(s.rest, "-->")
				s.take(len(comment))
				s.skip("-->")
			}
		case s.skip("<?") || s.skip("<!"):
			return s.errorf("there is an XML declaration, a DOCTYPE or the like")
		case s.skip("</"):
			if s.until(" \t\r\n>"); !s.skip(">") || len(path) == 0 {
				return s.errorf("an end tag has more than its name")
			}
			path = path[:len(path)-1]
		case s.skip("<"):
			t, err := s.startTag()
			if err != nil {
				return err
			}
			path = append(path, t.name)
			if open(path, t); s.skip("/>") {
				path = path[:len(path)-1]
			} else if !s.skip(">") {
				return s.errorf("<%.40s> has a tab or a line break, where only spaces may be", t.name)
			}
		case s.skip("\ufeff") || s.skip("\xff\xfe") || s.skip("\xfe\xff"):
			return s.errorf("there is a byte-order mark: save the file as UTF-8 without one")
		default:
			return s.errorf("there is %q between tags, where only spaces and line breaks may be", s.rest[:1])
		}
	}
}

// startTag reads a name and attributes, up to the end of the tag or to what cannot be in one.
func (s *tagScanner) startTag() (tag, error) {
	t := tag{line: s.line, name: s.until(" \t\r\n/>")}
	for s.skip(" ") {
		a := attribute{name: s.until("= \t\r\n/>")}
		if a.name != "" && !strings.HasPrefix(s.rest, "\t") {
			if !s.skip(`="`) {
				return t, s.errorf(`<%.40s> must write %.40s="...", with double quotes and no spaces`, t.name, a.name)
			}
			if a.value = s.until(`"`); max(len(a.name), len(a.value)) > maxTokenBytes || !s.skip(`"`) {
				return t, s.errorf("<%.40s> has an attribute of more than %d bytes", t.name, maxTokenBytes)
			}
		}
		// A second space makes an attribute with no name. A long run of them is past the limit already.
		if a.name != "" || len(t.attributes) < maxReadAttributes {
			t.attributes = append(t.attributes, a)
		}
	}
	return t, nil
}

func (s *tagScanner) take(n int) (text string) {
	text, s.rest = s.rest[:n], s.rest[n:]
	s.line += strings.Count(text, "\n")
	return text
}

// until takes the text before the first of some characters.
func (s *tagScanner) until(characters string) string {
	if n := strings.IndexAny(s.rest, characters); n >= 0 {
		return s.take(n)
	}
	return s.take(len(s.rest))
}

// skip takes a prefix that has no line break, and reports whether it was there.
func (s *tagScanner) skip(prefix string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

func (s *tagScanner) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %s", s.line, fmt.Sprintf(format, args...))
}
