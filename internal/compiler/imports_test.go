package compiler

import (
	"go/ast"
	"go/build"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// realPackage checks the declarations of a package from its source.
func realPackage(t *testing.T, importPath string) *types.Package {
	fset := token.NewFileSet()
	if importPath != kernelPath {
		if build.Default.GOROOT == "" { // as under -trimpath
			root, err := exec.Command("go", "env", "GOROOT").Output()
			require.NoError(t, err)
			build.Default.GOROOT = strings.TrimSpace(string(root))
		}
		pkg, err := importer.ForCompiler(fset, "source", nil).Import(importPath)
		require.NoError(t, err)
		return pkg
	}
	paths, err := filepath.Glob("../../accel/kernel/*.go")
	require.NoError(t, err)
	var files []*ast.File
	for _, path := range paths {
		if !strings.HasSuffix(path, "_test.go") {
			file, err := parser.ParseFile(fset, path, nil, 0)
			require.NoError(t, err)
			files = append(files, file)
		}
	}
	// Its imports are left unresolved: nothing exported depends on them.
	pkg, _ := (&types.Config{IgnoreFuncBodies: true, Error: func(error) {}}).Check(importPath, fset, files, nil)
	return pkg
}

// api describes what a package exports, leaving out the names of parameters.
func api(pkg *types.Package) map[string]string {
	described := map[string]string{}
	function := func(name string, fn *types.Func) {
		s := fn.Signature()
		for p := range s.TypeParams().TypeParams() {
			described[name] += p.String() + " " + p.Constraint().String() + "; "
		}
		for _, tuple := range []*types.Tuple{s.Params(), s.Results()} {
			for v := range tuple.Variables() {
				described[name] += v.Type().String() + ", "
			}
			described[name] += "; "
		}
	}
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Func:
			function(name, object)
		case *types.Const:
			value, _ := constant.Float64Val(constant.ToFloat(object.Val()))
			described[name] = object.Type().String() + " " + constant.MakeFloat64(value).ExactString()
			if object.Val().Kind() == constant.Int {
				described[name] += " " + object.Val().ExactString()
			}
		case *types.TypeName:
			described[name] = object.Type().Underlying().String()
			if s, ok := object.Type().Underlying().(*types.Struct); ok {
				described[name] = "struct"
				for field := range s.Fields() {
					if field.Exported() {
						described[name] += " " + field.String()
					}
				}
			}
			for method := range object.Type().(*types.Named).Methods() {
				if method.Exported() {
					function(name+"."+method.Name(), method)
				}
			}
		}
	}
	return described
}

func TestDeclarationsMatchTheRealPackages(t *testing.T) {
	lib, err := loadLibrary()
	require.NoError(t, err)
	for _, importPath := range importPaths {
		declared, actual := api(lib.packages[importPath]), api(realPackage(t, importPath))
		require.NotEmpty(t, declared)
		assert.Subset(t, actual, declared, importPath)
		if importPath == kernelPath {
			for _, hostOnly := range []string{"Run", "Float16.String", "BFloat16.String"} {
				delete(actual, hostOnly)
			}
			assert.Equal(t, actual, declared)
		}
	}
}
