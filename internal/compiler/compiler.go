// Package compiler turns Go source into the typed IR of package ir.
//
// The standard library parses and checks the source, against embedded
// declarations of the packages that a kernel may import, so the machine needs no
// Go installation. Each kernel is then lowered with the functions that it
// reaches, once for each instance and without inlining. Code that no kernel
// reaches only has to be valid Go.
package compiler

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/compiler/ir"
)

// shownErrors is how many syntax or type errors one message lists.
const shownErrors = 10

// Compile builds one module from the files of one Go package. A mistake in the
// source, or a construct that kernels do not have, is CompileFailed with its
// position. A source in another format is Unsupported.
func Compile(sources []driver.Source) (module *ir.Module, err error) {
	if err := checkSources(sources); err != nil {
		return nil, err
	}
	lib, err := loadLibrary()
	if err != nil {
		return nil, status.Errorf(status.Internal, "%w", err)
	}
	c := &compiler{
		lib: lib, fset: token.NewFileSet(), info: newInfo(), module: &ir.Module{},
		funcs: maps.Clone(lib.funcs), instances: map[instanceKey]*function{},
		types: map[string]*ir.Type{}, scalarCounts: map[*ir.Type]int{}, identities: map[string]int{},
		hasFloat64: map[*ir.Type]bool{ir.Scalar(driver.Float64): true},
	}
	c.fset.AddExistingFiles(lib.files...)

	defer func() {
		switch cause := recover().(type) {
		case nil:
		case refusal:
			module, err = nil, status.Errorf(status.CompileFailed, "%s", string(cause))
		default:
			module, err = nil, status.Errorf(status.Internal, "compiling %s: %v", sources[0].Name, cause)
		}
	}()
	files := c.parse(sources)
	c.check(files)
	c.lowerKernels(files)
	return c.module, nil
}

func checkSources(sources []driver.Source) error {
	if len(sources) == 0 {
		return status.Errorf(status.InvalidArgument, "no source to compile")
	}
	size := 0
	for _, s := range sources {
		if s.Format != driver.FormatGo {
			return status.Errorf(status.Unsupported, "%s is %s source; the formats taken are: %s", s.Name, s.Format, driver.FormatGo)
		}
		if len(s.Data) == 0 {
			return status.Errorf(status.CompileFailed, "%s:1:1: the source is empty; a variable that is to hold it needs a //go:embed line", s.Name)
		}
		if size += len(s.Data); size > MaxSourceBytes {
			return status.Errorf(status.CompileFailed, "%s:1:1: the source is over the size limit of %d MiB: split it into several modules",
				s.Name, MaxSourceBytes>>20)
		}
	}
	return nil
}

// compiler is the state of one compilation.
type compiler struct {
	lib    *library
	fset   *token.FileSet
	info   *types.Info
	funcs  map[*types.Func]declaration
	module *ir.Module

	instances map[instanceKey]*function
	// open counts the functions being lowered, each for a call in the one before.
	open int
	// nodes counts the IR made so far.
	nodes int

	types        map[string]*ir.Type // by structure
	scalarCounts map[*ir.Type]int
	hasFloat64   map[*ir.Type]bool
	identities   map[string]int
}

// refusal is the message that ends a compilation, carried to Compile by a panic.
type refusal string

func (c *compiler) position(pos token.Pos) ir.Pos {
	p := c.fset.PositionFor(pos, false)
	return ir.Pos{File: p.Filename, Line: p.Line, Column: p.Column}
}

func (c *compiler) fail(pos token.Pos, format string, args ...any) refusal {
	return refusal(c.position(pos).String() + ": " + fmt.Sprintf(format, args...))
}

// unsupported is the refusal of a Go construct, with what to write in its place.
func (c *compiler) unsupported(pos token.Pos, what, advice string) refusal {
	return c.fail(pos, "%s is not supported in a kernel: %s", what, advice)
}

func (c *compiler) parse(sources []driver.Source) []*ast.File {
	var files []*ast.File
	for _, s := range sources {
		file, err := parser.ParseFile(c.fset, s.Name, s.Data, parser.ParseComments|parser.SkipObjectResolution)
		if list, ok := errors.AsType[scanner.ErrorList](err); ok {
			panic(syntaxErrors(list))
		}
		if len(files) > 0 && file.Name.Name != files[0].Name.Name {
			panic(c.fail(file.Name.Pos(), "package %s, but %s is in package %s: a module's files must be of one package",
				file.Name.Name, sources[0].Name, files[0].Name.Name))
		}
		c.checkImports(file)
		files = append(files, file)
	}
	c.checkLimits(files)
	return files
}

func syntaxErrors(list scanner.ErrorList) refusal {
	var lines []string
	for _, e := range list[:min(len(list), shownErrors)] {
		message := strings.Replace(e.Msg, "exceeded max nesting depth", tooDeep, 1)
		lines = append(lines, fmt.Sprintf("%s: %s", e.Pos, message))
	}
	return refusal(strings.Join(lines, "\n"))
}

func (c *compiler) checkImports(file *ast.File) {
	for _, spec := range file.Imports {
		path, _ := strconv.Unquote(spec.Path.Value) // The parser has checked it.
		// A package of kernels may embed its own source.
		embeds := path == "embed" && spec.Name != nil && spec.Name.Name == "_"
		if !embeds && !slices.Contains(importPaths, path) {
			panic(c.unsupported(spec.Path.Pos(), "package "+spec.Path.Value,
				"move what needs it to a file that is not loaded, and import only "+strings.Join(importPaths, ", ")))
		}
	}
}

func (c *compiler) check(files []*ast.File) {
	var lines []string
	config := types.Config{Importer: c.lib, Sizes: sizes, Error: func(err error) {
		e, _ := errors.AsType[types.Error](err)
		if lines = append(lines, string(c.fail(e.Pos, "%s", c.lib.explain(e.Msg)))); len(lines) == shownErrors {
			panic(refusal(strings.Join(lines, "\n")))
		}
	}}
	if _, err := config.Check(files[0].Name.Name, c.fset, files, c.info); err != nil {
		panic(refusal(strings.Join(lines, "\n")))
	}
	for _, file := range files {
		addDeclarations(c.funcs, file, c.info)
	}
}

func (c *compiler) lowerKernels(files []*ast.File) {
	for _, file := range files {
		for _, decl := range file.Decls {
			if syntax, ok := decl.(*ast.FuncDecl); ok {
				if fn, ok := c.info.Defs[syntax.Name].(*types.Func); ok && isKernel(fn) {
					c.module.Kernels = append(c.module.Kernels, c.kernel(fn))
				}
			}
		}
	}
	if len(c.module.Kernels) == 0 {
		panic(c.fail(likeliestKernel(files), "package %s has no kernel: write %s", files[0].Name.Name, kernelRule))
	}
}

// likeliestKernel returns the place of the first function that names a Thread, or else of the package clause.
func likeliestKernel(files []*ast.File) token.Pos {
	for _, file := range files {
		for _, decl := range file.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && strings.Contains(types.ExprString(fn.Type), "Thread") {
				return fn.Name.Pos()
			}
		}
	}
	return files[0].Name.Pos()
}

const kernelRule = "an exported function, not generic, whose first parameter is a kernel.Thread and that returns nothing"

func isKernel(fn *types.Func) bool {
	s := fn.Signature()
	return fn.Exported() && s.Recv() == nil && s.TypeParams().Len() == 0 && s.Results().Len() == 0 &&
		s.Params().Len() > 0 && isThread(s.Params().At(0).Type())
}

func (c *compiler) kernel(fn *types.Func) *ir.Kernel {
	if fn.Signature().Params().Len() > maxParams {
		panic(c.fail(fn.Pos(), "%s is over the limit of %d parameters: pass the values in a slice", fn.Name(), maxParams))
	}
	f := c.instance(fn.Pos(), fn, nil)
	k := &ir.Kernel{Name: fn.Name(), Func: f.Func, Shared: f.shared}
	for _, p := range slices.Collect(fn.Signature().Params().Variables())[1:] {
		k.Params = append(k.Params, c.param(p, p.Name(), f.typeOf(p.Pos(), p.Type()), false))
	}
	for _, s := range k.Shared {
		k.SharedBytes += (s.Len*s.Elem.Scalar.Size() + 7) &^ 7
	}
	return k
}

func (c *compiler) param(of *types.Var, name string, t *ir.Type, inStruct bool) driver.Param {
	switch {
	case t.Kind == ir.ScalarKind:
		return driver.Param{Name: name, Kind: driver.ScalarParam, Type: t.Scalar}
	case t.Kind == ir.ArrayKind:
		panic(c.unsupported(of.Pos(), "an array in a launch's arguments", "pass a slice, or a struct of scalars"))
	case t.Kind == ir.SliceKind && inStruct:
		panic(c.unsupported(of.Pos(), "a slice inside a struct argument", "make "+name+" a parameter of its own"))
	case t.Kind == ir.SliceKind:
		return driver.Param{Name: name, Kind: driver.SliceParam, Type: t.Elem.Scalar}
	}
	p := driver.Param{Name: name, Kind: driver.StructParam}
	for _, field := range t.Fields {
		c.spend(of.Pos(), 1)
		p.Fields = append(p.Fields, c.param(of, field.Name, field.Type, true))
	}
	return p
}

// Find returns a module's kernel, or InvalidArgument with the names of those that it has.
func Find(m *ir.Module, name string) (*ir.Kernel, error) {
	if k := m.Kernel(name); k != nil {
		return k, nil
	}
	var names []string
	for _, k := range m.Kernels {
		names = append(names, k.Name)
	}
	return nil, NoKernel(name, names)
}

// NoKernel is the error for a name that is not among those of a module's kernels.
func NoKernel(name string, kernels []string) error {
	return status.Errorf(status.InvalidArgument, "no kernel %q: the module has %s (a kernel is %s)", name, strings.Join(kernels, ", "), kernelRule)
}
