package compiler

import (
	"embed"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"strings"
	"sync"
)

const kernelPath = "github.com/accelkit/accelkit/accel/kernel"

// importPaths lists what a kernel may import, each package after its own imports.
var importPaths = []string{"math", "math/bits", kernelPath}

//go:embed imports/*.go.txt
var declarations embed.FS

// library is the importable packages, checked once and shared by every compilation.
type library struct {
	files    []*token.File
	packages map[string]*types.Package
	funcs    map[*types.Func]declaration
}

// declaration is a function's source, with what the type checker found in it.
type declaration struct {
	syntax *ast.FuncDecl
	info   *types.Info
}

var loadLibrary = sync.OnceValues(func() (*library, error) {
	lib := &library{packages: map[string]*types.Package{}, funcs: map[*types.Func]declaration{}}
	fset := token.NewFileSet()
	for _, importPath := range importPaths {
		if err := lib.load(fset, importPath); err != nil {
			return nil, fmt.Errorf("declarations of %s: %w", importPath, err)
		}
	}
	return lib, nil
})

func (lib *library) load(fset *token.FileSet, importPath string) error {
	text, err := declarations.ReadFile("imports/" + path.Base(importPath) + ".go.txt")
	if err != nil {
		return err
	}
	name := strings.Replace(importPath, kernelPath, "kernel", 1)
	file, err := parser.ParseFile(fset, "<"+name+">", text, parser.SkipObjectResolution)
	if err != nil {
		return err
	}
	config := types.Config{Importer: lib, Sizes: sizes, Error: func(e error) {
		if !strings.HasSuffix(e.Error(), "missing function body") {
			err = e
		}
	}}
	info := newInfo()
	lib.packages[importPath], _ = config.Check(importPath, fset, []*ast.File{file}, info)
	lib.files = append(lib.files, fset.File(file.Pos()))
	addDeclarations(lib.funcs, file, info)
	return err
}

// Import implements types.Importer.
func (lib *library) Import(importPath string) (*types.Package, error) {
	if pkg := lib.packages[importPath]; pkg != nil {
		return pkg, nil
	}
	// The paths have been checked, so this is the blank import of embed.
	pkg := types.NewPackage(importPath, path.Base(importPath))
	pkg.MarkComplete()
	return pkg, nil
}

// explain rewrites the type checker's complaint about a name that exists in Go but not in kernels.
func (lib *library) explain(message string) string {
	name, undefined := strings.CutPrefix(message, "undefined: ")
	for _, pkg := range lib.packages {
		if !undefined || !strings.HasPrefix(name, pkg.Name()+".") {
			continue
		}
		var funcs []string
		for _, member := range pkg.Scope().Names() {
			if _, ok := pkg.Scope().Lookup(member).(*types.Func); ok {
				funcs = append(funcs, member)
			}
		}
		return fmt.Sprintf("%s is not supported in a kernel: write it with these functions of %s instead: %s",
			name, pkg.Name(), strings.Join(funcs, ", "))
	}
	return message
}

// sizes gives int 64 bits, whatever machine compiles the kernel.
var sizes = types.SizesFor("gc", "amd64")

func newInfo() *types.Info {
	return &types.Info{
		Types:      map[ast.Expr]types.TypeAndValue{},
		Defs:       map[*ast.Ident]types.Object{},
		Uses:       map[*ast.Ident]types.Object{},
		Instances:  map[*ast.Ident]types.Instance{},
		Selections: map[*ast.SelectorExpr]*types.Selection{},
	}
}

func addDeclarations(funcs map[*types.Func]declaration, file *ast.File, info *types.Info) {
	for _, decl := range file.Decls {
		if syntax, ok := decl.(*ast.FuncDecl); ok {
			if fn, ok := info.Defs[syntax.Name].(*types.Func); ok {
				funcs[fn] = declaration{syntax, info}
			}
		}
	}
}
