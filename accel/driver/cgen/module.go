package cgen

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/compiler/ir"
)

// emitter prints one module. Its slices follow the Index of the module's nodes.
type emitter struct {
	dialect
	library library
	names   namer
	sites   []site
	siteIDs map[site]int
	lines   []line

	types  []cType
	shared []string
	funcs  []cFunc
}

// cType is a slice, array or struct type.
type cType struct {
	name   string
	fields []string
	// bytes is no less than its size in C.
	bytes int
}

// cFunc is a function as its callers see it.
type cFunc struct {
	name string
	// A function that can wait, in a looped dialect, has a frame. See frame.go.
	frame *frame
}

func emit(d dialect, m *ir.Module) (*Program, error) {
	e := &emitter{
		dialect: d,
		library: library{templates: d.runtime(), defined: map[string]bool{}},
		names:   namer{},
		siteIDs: map[site]int{},
	}
	for _, k := range m.Kernels {
		if err := d.admit(k); err != nil {
			return nil, err
		}
	}
	e.library.use("prelude")
	for _, t := range m.Types {
		e.defineType(t)
	}
	for _, s := range m.Shared {
		e.shared = append(e.shared, e.names.global("shared", s.Name))
		e.printf("AK_SHARED %s %s[%d];", e.typeName(s.Elem), e.shared[s.Index], max(s.Len, 1))
	}
	for _, f := range m.Funcs {
		e.defineFunc(f)
	}
	p := &Program{Flags: slices.Clone(d.flags)}
	for i, k := range m.Kernels {
		entry, err := e.defineEntry(i, k)
		if err != nil {
			return nil, err
		}
		p.Kernels = append(p.Kernels, entry)
	}
	if e.library.err != nil {
		return nil, status.Errorf(status.Internal, "writing %s: %w", d.title, e.library.err)
	}

	p.sites = e.sites
	hash := fnv.New32a()
	fmt.Fprint(hash, p.sites)
	for _, k := range p.Kernels {
		fmt.Fprintln(hash, k.Name)
	}
	p.id = hash.Sum32()

	var b strings.Builder
	fmt.Fprintf(&b, "// %s generated from Go by accelkit. Compile it with: %s\n\n", d.title, strings.Join(d.flags, " "))
	fmt.Fprintf(&b, "#define AK_PROGRAM %#xu\n%s\n", p.id, e.library.text.String())
	printLines(&b, e.lines)
	p.Text = b.String()
	return p, nil
}

// printf adds a line that stands for no line of Go.
func (e *emitter) printf(format string, args ...any) { e.printAt(ir.Pos{}, format, args...) }

func (e *emitter) printAt(pos ir.Pos, format string, args ...any) {
	e.lines = append(e.lines, line{fmt.Sprintf(format, args...), pos})
}

// site returns the number, from 1, by which the C reports a fault.
func (e *emitter) site(pos ir.Pos, text string, values int) int {
	s := site{pos, text, values}
	if e.siteIDs[s] == 0 {
		e.sites = append(e.sites, s)
		e.siteIDs[s] = len(e.sites)
	}
	return e.siteIDs[s]
}

func (e *emitter) typeName(t *ir.Type) string {
	if t.Kind == ir.ScalarKind {
		return scalarNames[t.Scalar]
	}
	return e.types[t.Index].name
}

// sizeOf returns a multiple of 8 that is no less than a type's size with its padding.
func (e *emitter) sizeOf(t *ir.Type) int {
	if t.Kind == ir.ScalarKind {
		return 8
	}
	return e.types[t.Index].bytes
}

// defineType wraps even an array in a struct, so that C copies it as Go does.
func (e *emitter) defineType(t *ir.Type) {
	var c cType
	var body string
	switch t.Kind {
	case ir.SliceKind:
		c = cType{name: e.names.global("slice", e.typeName(t.Elem)), bytes: 24}
		body = e.typeName(t.Elem) + " *p; i64 len, cap; "
	case ir.ArrayKind:
		c = cType{name: e.names.global("array", fmt.Sprint(t.Len, " ", e.typeName(t.Elem))), bytes: t.Len * e.sizeOf(t.Elem)}
		if t.Elem.Kind == ir.ScalarKind {
			c.bytes = (t.Len*t.Elem.Scalar.Size() + 7) &^ 7
		}
		body = fmt.Sprintf("%s e[%d]; ", e.typeName(t.Elem), t.Len)
	default:
		c.name = e.names.global("struct", t.Name)
		names := namer{}
		for i, f := range t.Fields {
			c.fields = append(c.fields, names.local(f.Name))
			c.bytes += e.sizeOf(f.Type)
			body += fmt.Sprintf("%s %s; ", e.typeName(f.Type), c.fields[i])
		}
		if body == "" {
			c.bytes, body = 8, "u8 empty; "
		}
	}
	e.types = append(e.types, c)
	e.printf("typedef struct { %s} %s;", body, c.name)
}

// defineEntry prints a kernel's argument struct, as Kernel.AppendArgs fills it,
// and the function that the driver launches.
func (e *emitter) defineEntry(index int, k *ir.Kernel) (*Kernel, error) {
	entry := &Kernel{
		Name:         k.Name,
		Symbol:       e.names.global("accel", k.Name),
		Params:       k.Params,
		SharedBytes:  e.dialect.shared(k),
		GroupThreads: maxGroupThreads,
		looped:       e.looped(),
	}
	block := argBlock{emitter: e, names: namer{}}
	e.printf(blank + "\ntypedef struct {\nak_launch launch;")
	var values []string
	for _, p := range k.Func.Params {
		values = append(values, block.add(p.Name, p.T))
	}
	argsType := e.names.global("args", k.Name)
	e.printf("} %s;", argsType)
	if block.bytes > maxParamBytes {
		return nil, status.Errorf(status.Unsupported, "%s: the parameters of kernel %s take %d bytes, and %s allows %d; pass a slice",
			k.Func.Pos, k.Name, block.bytes, e.title, maxParamBytes)
	}

	f := e.funcs[k.Func.Index]
	call := fmt.Sprintf("%s(%s)", f.name, strings.Join(append([]string{"t"}, values...), ", "))
	e.printAt(k.Func.Pos, e.entry, entry.Symbol, argsType)
	switch {
	case !e.looped():
		e.printf("AK_THREAD(%d);\n%s;", index, call)
	case f.frame == nil:
		e.printf("AK_EACH_GROUP(%d) AK_EACH_THREAD if (%s) return;", index, call)
	default:
		entry.GroupThreads = min(maxGroupThreads, e.frameBytes/f.frame.bytes)
		if entry.GroupThreads == 0 {
			return nil, status.Errorf(status.Unsupported, "%s: kernel %s keeps %d bytes of variables across a barrier, and %s allows a group %d",
				k.Func.Pos, k.Name, f.frame.bytes, e.title, e.frameBytes)
		}
		e.printGroupLoop(index, f, values, entry.GroupThreads)
	}
	e.printf("}")
	return entry, nil
}

// argBlock is the members of an entry's argument struct, each in a word of its own.
type argBlock struct {
	*emitter
	names namer
	bytes int
}

// add prints the members for a parameter, and returns the C that puts it together again.
func (b *argBlock) add(name string, t *ir.Type) string {
	if t.Kind == ir.StructKind {
		var fields []string
		for _, f := range t.Fields {
			fields = append(fields, b.add(name+" "+f.Name, f.Type))
		}
		return b.literal(t, fields)
	}
	member := b.names.local(name)
	b.bytes += 8
	if t.Kind == ir.SliceKind {
		b.bytes += 8
		b.printf("%s *%s; i64 %[2]slen;", b.typeName(t.Elem), member)
		return b.literal(t, []string{"args." + member, "args." + member + "len", "args." + member + "len"})
	}
	if size := t.Scalar.Size(); size < driver.Uint64.Size() {
		b.printf("%s %s; u8 %[2]spad[%d];", b.typeName(t), member, 8-size)
	} else {
		b.printf("%s %s;", b.typeName(t), member)
	}
	return "args." + member
}

// literal returns a value of a slice, array or struct type. With no parts it is the zero value.
func (e *emitter) literal(t *ir.Type, parts []string) string {
	switch {
	case len(parts) == 0:
		return fmt.Sprintf("AK_ZERO(%s)", e.typeName(t))
	case t.Kind == ir.ArrayKind:
		return fmt.Sprintf("AK_MAKE(%s, {%s})", e.typeName(t), strings.Join(parts, ", "))
	}
	return fmt.Sprintf("AK_MAKE(%s, %s)", e.typeName(t), strings.Join(parts, ", "))
}
