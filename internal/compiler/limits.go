package compiler

import (
	"fmt"
	"go/ast"
	"go/token"
)

// A module past one of these limits is CompileFailed.
const (
	// MaxSourceBytes bounds the files together, comments included.
	MaxSourceBytes = 16 << 20
	// MaxNodes bounds the syntax tree, and the IR once generics are instantiated.
	// A line of code has about ten, and a variable one for each number in it.
	MaxNodes = 1_000_000
	// MaxNesting bounds how deep statements, expressions and types lie in each other.
	MaxNesting = 500
	// MaxCallDepth bounds a chain of calls.
	MaxCallDepth = 1000
	// MaxParams bounds a kernel's parameters.
	MaxParams = 1024
	// MaxValueScalars bounds the numbers in one array or struct.
	MaxValueScalars = 16384
	// MaxLocalScalars bounds those in all the arrays and structs that a thread has at once.
	MaxLocalScalars = 65536
	// MaxSharedArrays bounds the calls of kernel.Shared that a kernel reaches, and
	// MaxSharedLen the length of each. A device has its own, lower, limit in bytes.
	MaxSharedArrays = 256
	MaxSharedLen    = 1 << 24
)

var (
	tooDeep  = fmt.Sprintf("nesting is over the limit of %d levels: move the inner part to a function or a variable", MaxNesting)
	tooLarge = fmt.Sprintf("the module is over the size limit of %d nodes of code: split it into several modules", MaxNodes)
)

// spend counts n more nodes of IR.
func (c *compiler) spend(pos token.Pos, n int) {
	if c.nodes += n; c.nodes > MaxNodes {
		panic(c.fail(pos, "%s", tooLarge))
	}
}

// checkLimits refuses, before the type checker sees it, source that would cost it too much.
func (c *compiler) checkLimits(files []*ast.File) {
	x := expansion{compiler: c, definitions: map[string][]ast.Expr{}, sizes: map[string]int{}}
	var typeSyntax, constants []ast.Expr
	var depths []int // of the nodes that the walk is inside
	nodes := 0
	visit := func(n ast.Node) bool {
		if n == nil {
			depths = depths[:len(depths)-1]
			return true
		}
		depth := 0
		if len(depths) > 0 {
			depth = depths[len(depths)-1] + 1
		}
		switch n := n.(type) {
		case *ast.CommentGroup:
			return false
		case *ast.BlockStmt:
			if len(n.List) != 1 || !isBlock(n.List[0]) {
				depth-- // An if and its braces are one level.
			}
		case *ast.TypeSpec:
			x.definitions[n.Name.Name] = append(x.definitions[n.Name.Name], n.Type)
			typeSyntax = append(typeSyntax, n.Type)
		case *ast.StructType:
			typeSyntax = append(typeSyntax, n)
		case *ast.GenDecl:
			constants = append(constants, x.defineConstants(n)...)
		}
		if depth > MaxNesting || len(depths) > 2*MaxNesting {
			panic(c.fail(n.Pos(), "%s", tooDeep))
		}
		if nodes++; nodes > MaxNodes {
			panic(c.fail(n.Pos(), "%s", tooLarge))
		}
		depths = append(depths, depth)
		return true
	}
	for _, file := range files {
		ast.Inspect(file, visit)
	}
	total := 0
	for _, e := range typeSyntax {
		if total += x.typeSize(e, 0); total > 10*MaxNodes {
			panic(c.fail(e.Pos(), "%s", tooLarge))
		}
	}
	for _, e := range constants {
		x.textSize(e, 0)
	}
}

func isBlock(s ast.Stmt) bool {
	_, ok := s.(*ast.BlockStmt)
	return ok
}

// expansion measures types and string constants as if every name in them were
// written out. The type checker does that work, and a few lines that each name
// the one before twice would keep it busy for years. Scopes are ignored: a name
// stands for the largest of its definitions.
type expansion struct {
	*compiler
	definitions map[string][]ast.Expr
	sizes       map[string]int
}

func (x *expansion) defineConstants(decl *ast.GenDecl) (values []ast.Expr) {
	if decl.Tok != token.CONST {
		return nil
	}
	var last []ast.Expr
	for _, spec := range decl.Specs {
		spec := spec.(*ast.ValueSpec)
		if len(spec.Values) > 0 {
			last = spec.Values
			values = append(values, last...)
		}
		for i, name := range spec.Names[:min(len(spec.Names), len(last))] {
			x.definitions["const "+name.Name] = append(x.definitions["const "+name.Name], last[i])
		}
	}
	return values
}

func (x *expansion) named(name string, depth int, measure func(ast.Expr, int) int) int {
	size, known := x.sizes[name]
	if !known {
		x.sizes[name] = 0 // A cycle is the type checker's to report.
		for _, e := range x.definitions[name] {
			size = max(size, measure(e, depth+1))
		}
		x.sizes[name] = size
	}
	return size
}

func (x *expansion) typeSize(e ast.Expr, depth int) int {
	if depth > MaxNesting {
		panic(x.fail(e.Pos(), "%s", tooDeep))
	}
	size := 1
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		size = max(1, x.named(e.Name, depth, x.typeSize))
	case *ast.ArrayType:
		size += x.typeSize(e.Elt, depth+1)
	case *ast.StructType:
		for _, field := range e.Fields.List {
			size += max(1, len(field.Names)) * x.typeSize(field.Type, depth+1)
		}
	case *ast.IndexExpr:
		size = x.typeSize(e.X, depth+1) * x.typeSize(e.Index, depth+1)
	case *ast.IndexListExpr:
		for _, arg := range e.Indices {
			size = max(size, x.typeSize(e.X, depth+1)*x.typeSize(arg, depth+1))
		}
	}
	if size > 4*MaxValueScalars {
		panic(x.valueTooLarge(e.Pos()))
	}
	return size
}

func (x *expansion) textSize(e ast.Expr, depth int) int {
	size := 0
	switch e := ast.Unparen(e).(type) {
	case *ast.BasicLit:
		if e.Kind == token.STRING {
			size = len(e.Value)
		}
	case *ast.Ident:
		size = x.named("const "+e.Name, depth, x.textSize)
	case *ast.BinaryExpr:
		size = x.textSize(e.X, depth+1) + x.textSize(e.Y, depth+1)
	case *ast.CallExpr:
		if name, ok := e.Fun.(*ast.Ident); ok && name.Name == "len" {
			break
		}
		for _, arg := range e.Args {
			size = max(size, x.textSize(arg, depth+1))
		}
	}
	if size > MaxSourceBytes {
		panic(x.fail(e.Pos(), "this string constant is over the size limit of %d MiB: shorten it", MaxSourceBytes>>20))
	}
	return size
}

func (c *compiler) valueTooLarge(pos token.Pos) refusal {
	return c.fail(pos, "this array or struct is over the size limit of %d numbers: keep the data in a slice", MaxValueScalars)
}
