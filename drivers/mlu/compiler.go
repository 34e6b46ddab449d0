package mlu

import (
	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/engine"
	"github.com/accelkit/accelkit/internal/native"
)

// compiler is CNRTC, loaded. It implements engine.Compiler.
type compiler struct {
	engine.CompilerCalls
	fatbin engine.Output
}

func (c *compiler) symbols() []native.Symbol {
	return []native.Symbol{
		native.Required(&c.Version, "cnrtcVersion"),
		native.Required(&c.Create, "cnrtcCreateCode"),
		native.Required(&c.Destroy, "cnrtcDestroyCode"),
		native.Required(&c.Build, "cnrtcCompileCode"),
		native.Required(&c.Log.Size, "cnrtcGetCompilationLogSize"),
		native.Required(&c.Log.Get, "cnrtcGetCompilationLog"),
		native.Required(&c.fatbin.Size, "cnrtcGetFatBinarySize"),
		native.Required(&c.fatbin.Get, "cnrtcGetFatBinary"),
	}
}

func loadCompiler(o driver.Options) (*compiler, error) {
	lib, err := native.Open(compilerSearch(o))
	if err != nil {
		return nil, err
	}
	c := &compiler{CompilerCalls: engine.CompilerCalls{Statuses: cnrtcStatus, Library: lib, Unnamed: true}}
	if err := lib.Bind(c.symbols()...); err != nil {
		return nil, err
	}
	return c, nil
}

// Target accepts every architecture, since CNRTC does not list those that it knows.
func (c *compiler) Target(string) (driver.Format, error) { return driver.FormatCNFatbin, nil }

func (c *compiler) Compile(source driver.Source, arch string) ([]byte, error) {
	return c.Run(source, c.fatbin, "--bang-fatbin-only", "--bang-mlu-arch="+arch, "-O3")
}
