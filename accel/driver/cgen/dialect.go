package cgen

import (
	"embed"
	"slices"
	"sync"
	"text/template"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/compiler/ir"
)

// Dialect is a kind of C. An entry takes the words of [Kernel.AppendArgs] as
// one struct by value, except in Host, where it takes a pointer to them.
type Dialect string

const (
	// CUDA is for NVRTC. Launch an entry with the Launch's own groups and size.
	// A thread that faults writes its record, and then traps.
	CUDA Dialect = "cuda"
	// HIP is for hipRTC, with wavefronts of 32 or 64, and is launched like CUDA.
	// A trap would abort the process, so a fault only ends its wavefront.
	HIP Dialect = "hip"
	// BANG is for CNRTC. It has no threads: a task runs one group after another,
	// looping over a group's threads from barrier to barrier. Launch [Tasks]
	// tasks of the block class along X. A fault ends its task.
	BANG Dialect = "bang"
	// Host is C11 for gcc or clang on a CPU, looped like BANG. An entry is
	//
	//	void Symbol(const void *words, uint32_t task, uint32_t tasks)
	//
	// to be called once for each task, on any threads. The Program's Flags
	// neither optimise nor link the math library, which must follow the source:
	//
	//	gcc -O2 -shared -fPIC FLAGS -o kernels.so kernels.c -lm
	Host Dialect = "host"
)

// Features returns what Go kernels can do in the dialect.
func (d Dialect) Features() []driver.Feature { return slices.Clone(dialects[d].features) }

// SharedBytes returns the most shared memory that a Go kernel may declare in the dialect.
func (d Dialect) SharedBytes() int { return dialects[d].sharedBytes }

const (
	maxGroupThreads = 1024
	// maxParamBytes is what CUDA's 4 KiB of arguments leave after the launch's own words.
	maxParamBytes = 4096 - 64
	// warpScratchBytes is what a reduction or scan takes: 8 for each warp of 32.
	warpScratchBytes = maxGroupThreads / 32 * 8
)

// dialect is all that differs between dialects, with the C in its files under runtime.
type dialect struct {
	title       string
	flags       []string
	features    []driver.Feature
	sharedBytes int
	// frameBytes, if not 0, makes the dialect looped. It is the room for the
	// variables that all of a group's threads keep across a barrier.
	frameBytes int
	// entry is the head of an entry, given its symbol and its argument's type.
	entry   string
	runtime func() *template.Template
}

func (d dialect) looped() bool { return d.frameBytes != 0 }

var everyFeature = []driver.Feature{driver.FeatureKernels, driver.FeatureFloat64, driver.FeatureAtomics, driver.FeatureAtomics64}

var dialects = map[Dialect]dialect{
	CUDA: {
		title:       "CUDA C",
		flags:       []string{"--fmad=false", "-w"},
		features:    everyFeature,
		sharedBytes: 48 << 10,
		entry:       `extern "C" __global__ void %s(%s args) {`,
		runtime:     parseRuntime("threads", "cuda"),
	},
	HIP: {
		title:       "HIP",
		flags:       []string{"-O3", "-ffp-contract=off", "-fbracket-depth=2048", "-w"},
		features:    everyFeature,
		sharedBytes: 64 << 10,
		entry:       `extern "C" __global__ void %s(%s args) {`,
		runtime:     parseRuntime("threads", "hip"),
	},
	BANG: {
		title: "BANG C",
		flags: []string{"-O3"},
		// Which types BANG C's atomics take, and whether it has double, is not confirmed.
		features: []driver.Feature{driver.FeatureKernels},
		// Both come out of a core's NRAM, which is 512 KiB or more.
		sharedBytes: 128 << 10,
		frameBytes:  256 << 10,
		entry:       `extern "C" __mlu_global__ void %s(%s args) {`,
		runtime:     parseRuntime("looped", "bang"),
	},
	Host: {
		title:       "C11",
		flags:       []string{"-std=c11", "-ffp-contract=off"},
		features:    everyFeature,
		sharedBytes: 1 << 20,
		frameBytes:  4 << 20,
		entry:       "void %s(const void *words, u32 task, u32 tasks) {\n%s args;\nmemcpy(&args, words, sizeof args);",
		runtime:     parseRuntime("looped", "host"),
	},
}

//go:embed runtime
var runtimeFiles embed.FS

// parseRuntime layers three files of C helpers. A later definition replaces an earlier one.
func parseRuntime(model, vendor string) func() *template.Template {
	return sync.OnceValue(func() *template.Template {
		return template.Must(template.ParseFS(runtimeFiles, "runtime/go.tmpl", "runtime/"+model+".tmpl", "runtime/"+vendor+".tmpl"))
	})
}

// admit refuses a kernel that needs what the dialect lacks.
func (d dialect) admit(k *ir.Kernel) error {
	uses := k.Func.Uses
	for _, need := range []struct {
		at           *ir.Pos
		feature      driver.Feature
		what, advice string
	}{
		{uses.Float64, driver.FeatureFloat64, "float64", "use float32, and package kernel's math functions"},
		{uses.Atomics32, driver.FeatureAtomics, "atomic operations", "reduce within each group, and combine the groups in a second launch"},
		{uses.Atomics64, driver.FeatureAtomics64, "64-bit atomic operations", "reduce within each group, and combine the groups in a second launch"},
	} {
		if need.at != nil && !slices.Contains(d.features, need.feature) {
			return status.Errorf(status.Unsupported, "%s: kernel %s uses %s, which this driver does not have in %s; %s",
				need.at, k.Name, need.what, d.title, need.advice)
		}
	}
	if bytes := d.shared(k); bytes > d.sharedBytes {
		return status.Errorf(status.Unsupported, "%s: kernel %s needs %d bytes of shared memory, and %s allows %d",
			k.Shared[len(k.Shared)-1].Pos, k.Name, bytes, d.title, d.sharedBytes)
	}
	return nil
}

func (d dialect) shared(k *ir.Kernel) int {
	if k.Func.Uses.Collective != nil && !d.looped() {
		return k.SharedBytes + warpScratchBytes
	}
	return k.SharedBytes
}
