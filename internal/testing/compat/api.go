package main

import (
	"errors"
	"fmt"
	"go/constant"
	"go/format"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/txtar"
)

// private matches a package's path, within its module, if nothing is promised of it.
var private = regexp.MustCompile(`/(internal|cmd|examples)(/|$)`)

// describeAPI returns an archive with a file for each public package of the module in dir.
func describeAPI(dir string) (string, error) {
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}, "./...")
	if err != nil {
		return "", err
	}
	if packages.PrintErrors(loaded) > 0 {
		return "", errors.New("the module does not compile")
	}
	archive := txtar.Archive{Comment: []byte("The exported API. .ci/compat --update writes this file.\n\n")}
	for _, p := range loaded {
		within := strings.TrimPrefix(p.PkgPath, p.Module.Path)
		if private.MatchString(within) || p.Name == "main" {
			continue
		}
		s := stub{pkg: p.Types, imports: map[string]string{}, declarations: map[string]string{}}
		text, err := s.file()
		if err != nil {
			return "", fmt.Errorf("%s: %w", p.PkgPath, err)
		}
		for path := range s.imports {
			// Apidiff would not follow it there, so a change to it would pass.
			if rest, ours := strings.CutPrefix(path, p.Module.Path); ours && private.MatchString(rest) {
				return "", fmt.Errorf("%s exposes a type of %s, which is not public", p.PkgPath, path)
			}
		}
		archive.Files = append(archive.Files, txtar.File{Name: (within + "/api.go")[1:], Data: text})
	}
	slices.SortFunc(archive.Files, func(a, b txtar.File) int { return strings.Compare(a.Name, b.Name) })
	return string(txtar.Format(&archive)), nil
}

// stub is a package reduced to what its importers can see or depend on.
type stub struct {
	pkg          *types.Package
	imports      map[string]string // by path
	declarations map[string]string // by name
}

func (s *stub) file() ([]byte, error) {
	for _, name := range s.pkg.Scope().Names() {
		if object := s.pkg.Scope().Lookup(name); object.Exported() {
			s.declare(object)
		}
	}
	var text strings.Builder
	fmt.Fprintf(&text, "package %s\n\n", s.pkg.Name())
	for _, path := range slices.Sorted(maps.Keys(s.imports)) {
		fmt.Fprintf(&text, "import %s %q\n", s.imports[path], path)
	}
	for _, name := range slices.Sorted(maps.Keys(s.declarations)) {
		fmt.Fprintln(&text, s.declarations[name])
	}
	return format.Source([]byte(text.String()))
}

func (s *stub) declare(object types.Object) {
	name := object.Name()
	if _, begun := s.declarations[name]; begun {
		return
	}
	s.declarations[name] = ""
	switch object := object.(type) {
	case *types.Const:
		s.declarations[name] = s.constant(object)
	case *types.Var:
		s.declarations[name] = "var " + name + " " + s.spell(object.Type())
	case *types.Func:
		s.declarations[name] = s.function(name, object.Signature())
	case *types.TypeName:
		s.declarations[name] = s.typeDeclaration(object)
	}
}

func (s *stub) constant(c *types.Const) string {
	value := c.Val().ExactString()
	if c.Val().Kind() == constant.Float {
		value = "1.0 * " + value // it may be written as an integer, or as a ratio of two
	}
	if basic, ok := c.Type().(*types.Basic); ok && basic.Info()&types.IsUntyped != 0 {
		return fmt.Sprintf("const %s = %s", c.Name(), value)
	}
	return fmt.Sprintf("const %s %s = %s", c.Name(), s.spell(c.Type()), value)
}

func (s *stub) function(head string, signature *types.Signature) string {
	return "func " + head + strings.TrimPrefix(s.spell(signature), "func") + " { panic(0) }"
}

func (s *stub) typeDeclaration(name *types.TypeName) string {
	// The spelling of a generic type, such as Buffer[T Element], starts its declaration.
	head := "type " + s.spell(name.Type())
	if alias, ok := name.Type().(*types.Alias); ok {
		return head + " = " + s.spell(alias.Rhs())
	}
	named := name.Type().(*types.Named)
	lines := []string{head + " " + s.underlying(named)}

	// Method sets include what is promoted from the unexported fields that are left out.
	onValue := types.NewMethodSet(named)
	for selection := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		method := selection.Obj().(*types.Func)
		if !method.Exported() && !s.seals(method) {
			continue
		}
		var parameters []string
		own := method.Signature().RecvTypeParams()
		for i := range named.TypeParams().Len() {
			parameter := named.TypeParams().At(i)
			if len(selection.Index()) == 1 { // a method may rename them
				parameter = own.At(i)
			}
			parameters = append(parameters, parameter.Obj().Name())
		}
		receiver := name.Name()
		if parameters != nil {
			receiver += "[" + strings.Join(parameters, ", ") + "]"
		}
		if onValue.Lookup(method.Pkg(), method.Name()) == nil {
			receiver = "*" + receiver
		}
		lines = append(lines, s.function("("+receiver+") "+method.Name(), method.Signature()))
	}
	return strings.Join(lines, "\n")
}

// seals reports whether an unexported method is one of an exported interface.
func (s *stub) seals(method *types.Func) bool {
	return slices.ContainsFunc(s.pkg.Scope().Names(), func(name string) bool {
		object := s.pkg.Scope().Lookup(name)
		return object.Exported() && types.IsInterface(object.Type()) &&
			types.NewMethodSet(object.Type()).Lookup(method.Pkg(), method.Name()) != nil
	})
}

func (s *stub) underlying(named *types.Named) string {
	var lines []string
	switch t := named.Underlying().(type) {
	case *types.Interface:
		for embedded := range t.EmbeddedTypes() {
			lines = append(lines, s.spell(embedded))
		}
		for method := range t.ExplicitMethods() {
			lines = append(lines, method.Name()+strings.TrimPrefix(s.spell(method.Type()), "func"))
		}
		return "interface" + block(lines)
	case *types.Struct:
		lines = s.fields(t)
		if len(lines) < t.NumFields() && !types.Comparable(t) {
			lines = append(lines, "_ [0]func()") // not comparable, as the fields that are left out make it
		}
		return "struct" + block(lines)
	}
	return s.spell(named.Underlying())
}

func (s *stub) fields(t *types.Struct) (lines []string) {
	for field := range t.Fields() {
		switch {
		case field.Embedded() && (field.Exported() || promotesFields(field.Type())):
			lines = append(lines, s.spell(field.Type()))
		case field.Exported():
			lines = append(lines, field.Name()+" "+s.spell(field.Type()))
		}
	}
	return lines
}

func promotesFields(t types.Type) bool {
	if pointer, ok := t.(*types.Pointer); ok {
		t = pointer.Elem()
	}
	fields, ok := t.Underlying().(*types.Struct)
	return ok && slices.ContainsFunc(slices.Collect(fields.Fields()), (*types.Var).Exported)
}

func block(lines []string) string {
	if lines == nil {
		return "{}"
	}
	return "{\n" + strings.Join(lines, "\n") + "\n}"
}

// ownName finds the names that spell has marked as the package's own.
var ownName = regexp.MustCompile(`\x00\.([\pL\pN_]+)`)

// spell returns a type as Go, and imports or declares the types that it names.
func (s *stub) spell(t types.Type) string {
	text := types.TypeString(t, func(p *types.Package) string {
		if p == s.pkg {
			return "\x00"
		}
		s.imports[p.Path()] = p.Name()
		return p.Name()
	})
	for _, name := range ownName.FindAllStringSubmatch(text, -1) {
		s.declare(s.pkg.Scope().Lookup(name[1]))
	}
	return ownName.ReplaceAllString(text, "$1")
}
