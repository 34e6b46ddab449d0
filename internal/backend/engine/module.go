package engine

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/driver/cgen"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/backend/modcache"
)

// module is a loaded image.
type module struct {
	dev    *device
	loaded Module
	// image is kept because a runtime that loads lazily goes on reading it.
	image Image
	// program is nil unless the module was written in Go.
	program *cgen.Program

	mu    sync.Mutex
	found map[string]driver.Kernel
}

// Translate implements driver.Translator.
func (d Driver) Translate(_ context.Context, sources []driver.Source) (string, error) {
	program, err := cgen.Generate(d.Vendor.Dialect, sources)
	if err != nil {
		return "", err
	}
	return program.Text, nil
}

// Load implements driver.Loader.
func (d *device) Load(ctx context.Context, sources []driver.Source) (driver.Handle, error) {
	// A compiler needs no context, and so Close need not wait for it.
	m, err := OnThread(ctx, func() (*module, error) { return d.build(sources) }, nil)
	if err != nil {
		return 0, err
	}
	return d.create(ctx, func() (_ object, err error) {
		if m.loaded, err = d.context.LoadModule(m.image); err != nil {
			return nil, fmt.Errorf("%s: %w", sources[0].Name, err)
		}
		return m, nil
	})
}

// build returns a module that has its image and is not yet loaded.
func (d *device) build(sources []driver.Source) (_ *module, err error) {
	if len(sources) == 0 {
		return nil, status.Errorf(status.InvalidArgument, "a module needs a source")
	}
	m := &module{dev: d, found: map[string]driver.Kernel{}}
	source, v := sources[0], d.vendor
	switch {
	case source.Format == driver.FormatGo:
		if m.program, err = d.generate(sources); err != nil {
			return nil, err
		}
		flags := slices.Clone(m.program.Flags)
		for _, s := range sources {
			flags = append(flags, s.Flags...)
		}
		m.image, err = d.compile(driver.Source{Format: v.Language, Name: "generated", Data: []byte(m.program.Text), Flags: flags})
	case source.Format != v.Language && !slices.Contains(v.Images, source.Format):
		err = status.Errorf(status.Unsupported, "the device cannot load the format %q, only %v", source.Format, d.info.Formats)
	case len(sources) > 1:
		err = status.Errorf(status.InvalidArgument, "a module in the format %s has one source, not %d", source.Format, len(sources))
	case source.Format == v.Language:
		if source.Data, err = plainText(source); err == nil {
			m.image, err = d.compile(source)
		}
	default:
		m.image, err = checkedImage(source)
	}
	return m, err
}

func (d *device) generate(sources []driver.Source) (*cgen.Program, error) {
	if _, err := target(d.builder, d.info.Arch); err != nil {
		return nil, err // and not that the device lacks whatever the kernels use
	}
	dialect := d.vendor.Dialect
	if chooser, ok := d.context.(DialectChooser); ok {
		dialect = chooser.Dialect()
	}
	return cgen.GenerateFor(dialect, d.info, sources)
}

func (d *device) compile(source driver.Source) (Image, error) {
	arch, compiler := d.info.Arch, d.builder.lib
	format, err := target(d.builder, arch)
	if err != nil {
		return Image{}, err
	}
	key := modcache.Key{Source: source.Data, Flags: source.Flags, Compiler: compiler.Identity(), Arch: arch}
	data, err := modcache.Default().Get(key, func() ([]byte, error) {
		d.log.Debug("compiling", "name", source.Name, "arch", arch)
		return compiler.Compile(source, arch)
	})
	return Image{format, data}, err
}

// plainText returns a source as UTF-8 that C can take as a string.
func plainText(source driver.Source) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), source.Data)
	if err != nil {
		return nil, status.Errorf(status.CompileFailed, "%s: %w", source.Name, err)
	}
	text = bytes.TrimRight(text, "\x00") // compilers write PTX with one
	if at := bytes.IndexByte(text, 0); at >= 0 {
		return nil, status.Errorf(status.CompileFailed, "%s:%d: a NUL byte: the file is binary, or UTF-16 with no byte order mark",
			source.Name, 1+bytes.Count(text[:at], []byte("\n")))
	}
	return text, nil
}

func (m *module) destroy() error {
	d := m.dev
	m.mu.Lock()
	for _, k := range m.found {
		d.kernels.Remove(k.Handle)
	}
	m.mu.Unlock()
	return d.giveBack(m.loaded.Unload)
}

// Kernel implements driver.Loader.
func (d *device) Kernel(ctx context.Context, h driver.Handle, name string) (driver.Kernel, error) {
	return call(ctx, d, func() (driver.Kernel, error) {
		m := find[*module](d, h)
		if m == nil {
			return driver.Kernel{}, unknownHandle("a module", h)
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		if description, ok := m.found[name]; ok {
			return description, nil
		}
		k, description, err := m.lookUp(name)
		if err != nil {
			return driver.Kernel{}, err
		}
		description.Handle = d.objects.Reserve()
		d.kernels.Put(description.Handle, k)
		m.found[name] = description
		return description, nil
	}, nil)
}

func (m *module) lookUp(name string) (k *kernel, description driver.Kernel, err error) {
	k = &kernel{}
	symbol := name
	if m.program != nil {
		if k.generated, err = m.program.Kernel(name); err != nil {
			return nil, description, err
		}
		symbol = k.generated.Symbol
	}
	if symbol == "" || strings.Contains(symbol, "\x00") {
		return nil, description, status.Errorf(status.InvalidArgument, "no kernel can be named %q", name)
	}
	if k.function, description, err = m.loaded.Function(symbol, k.generated); err != nil {
		return nil, description, fmt.Errorf("kernel %q: %w", name, err)
	}
	if g := k.generated; g != nil {
		description.Params, description.Unchecked, description.SharedBytes = g.Params, false, g.SharedBytes
		description.GroupThreads = min(g.GroupThreads, cmp.Or(description.GroupThreads, g.GroupThreads))
	}
	for i, p := range description.Params {
		if p.Kind == driver.NativeParam && p.Size > 8 {
			return nil, description, status.Errorf(status.Unsupported,
				"parameter %d of kernel %q is a struct of %d bytes: take its fields one by one, or a pointer to it", i+1, name, p.Size)
		}
	}
	if description.GroupThreads >= m.dev.info.Limits.GroupThreads {
		description.GroupThreads = 0
	}
	return k, description, nil
}
