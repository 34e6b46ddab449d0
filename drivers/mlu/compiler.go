package mlu

import (
	"slices"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/backend/cudalike"
	"github.com/accelkit/accelkit/internal/backend/engine"
	"github.com/accelkit/accelkit/internal/native"
)

// compiler is CNRTC, loaded. It implements engine.CompilerLibrary.
type compiler struct {
	cudalike.CompilerCalls
	fatbin cudalike.Output
}

func (c *compiler) symbols() []native.Symbol {
	return slices.Concat([]native.Symbol{
		native.Required(&c.GetVersion, "cnrtcVersion"),
		native.Required(&c.Create, "cnrtcCreateCode"),
		native.Required(&c.Destroy, "cnrtcDestroyCode"),
		native.Required(&c.Build, "cnrtcCompileCode"),
	}, c.Log.Symbols("cnrtcGetCompilationLog"), c.fatbin.Symbols("cnrtcGetFatBinary"))
}

func loadCompiler(o driver.Options) (*compiler, error) {
	c := new(compiler)
	c.Statuses, c.Unnamed = cnrtcStatus, true
	return c, c.Load(compilerSearch(o), c.symbols(), engine.MajorMinor, nil)
}

// Target accepts every architecture, since CNRTC does not list those that it knows.
func (c *compiler) Target(string) (driver.Format, error) { return driver.FormatCNFatbin, nil }

func (c *compiler) Compile(source driver.Source, arch string) ([]byte, error) {
	return c.Run(source, c.fatbin, "--bang-fatbin-only", "--bang-mlu-arch="+arch, "-O3")
}
