// Package source contains the kernels of the conformance suite, both as Go
// functions and as text. Each file makes a module, alone or with generic.go.
package source

import "embed"

// Files is the source text of the kernels.
//
//go:embed *.go
var Files embed.FS
