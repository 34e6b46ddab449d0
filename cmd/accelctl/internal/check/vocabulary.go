package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/internal/collective/schedule"
)

// word is one value of a flag, as the HCCL analyzer spells it.
type word[T any] struct {
	name  string
	value T
}

// vocabulary is all the values of a flag.
type vocabulary[T any] struct {
	what  string
	words []word[T]
}

var (
	operations = vocabulary[driver.CollectiveKind]{"operation", []word[driver.CollectiveKind]{
		{"broadcast", driver.Broadcast}, {"allreduce", driver.AllReduce}, {"reduce", driver.Reduce},
		{"send", driver.Exchange}, {"receive", driver.Exchange}, {"allgather", driver.AllGather},
		{"reducescatter", driver.ReduceScatter}, {"alltoall", driver.AllToAll}, {"alltoallv", driver.AllToAllV},
		{"alltoallvc", driver.AllToAllVC}, {"scatter", driver.Scatter}, {"batchsendrecv", driver.Exchange},
		{"reducescatterv", driver.ReduceScatterV}, {"allgatherv", driver.AllGatherV},
		{"gather", driver.Gather}, {"barrier", driver.Barrier},
	}}
	devices = vocabulary[schedule.Links]{"device type", []word[schedule.Links]{
		{"310p1", schedule.RingLinks}, {"310p3", schedule.RingLinks}, {"910", schedule.RingLinks},
		{"910b", schedule.MeshLinks}, {"910_93", schedule.RingLinks}, {"950", schedule.MeshLinks},
	}}
	// modes says which are staged.
	modes      = vocabulary[bool]{"mode", []word[bool]{{"opbase", true}, {"offload", false}}}
	reductions = vocabulary[driver.Op]{"reduction", []word[driver.Op]{
		{"sum", driver.Sum}, {"prod", driver.Prod}, {"min", driver.Min}, {"max", driver.Max}, {"avg", driver.Avg},
	}}
	types = vocabulary[driver.Type]{"data type", []word[driver.Type]{
		{"int8", driver.Int8}, {"int16", driver.Int16}, {"int32", driver.Int32}, {"int64", driver.Int64},
		{"uint8", driver.Uint8}, {"uint16", driver.Uint16}, {"uint32", driver.Uint32}, {"uint64", driver.Uint64},
		{"fp16", driver.Float16}, {"fp32", driver.Float32}, {"fp64", driver.Float64}, {"bfp16", driver.BFloat16},
	}}
	algorithms = func() vocabulary[schedule.Algorithm] {
		v := vocabulary[schedule.Algorithm]{what: "algorithm"}
		for _, a := range schedule.Algorithms() {
			v.words = append(v.words, word[schedule.Algorithm]{a.String(), a})
		}
		return v
	}()
)

var separators = strings.NewReplacer("-", "", "_", "")

// same compares names without regard to letter case, hyphens or underscores.
func same(a, b string) bool { return strings.EqualFold(separators.Replace(a), separators.Replace(b)) }

// find returns the word of a name. The name that the rest of accelkit has for its value will do too,
// and means the last word with that value: an exchange is a batchsendrecv.
func (v vocabulary[T]) find(name string) (word[T], error) {
	for _, w := range slices.Backward(v.words) {
		if s, ok := any(w.value).(fmt.Stringer); same(name, w.name) || ok && same(name, s.String()) {
			return w, nil
		}
	}
	return word[T]{}, fmt.Errorf("%s %q is not one of %s", v.what, name, v)
}

// findAll is like find, but also takes "all".
func (v vocabulary[T]) findAll(name string) ([]word[T], error) {
	if same(name, "all") {
		return v.words, nil
	}
	w, err := v.find(name)
	if err != nil {
		return nil, fmt.Errorf("%w, or all", err)
	}
	return []word[T]{w}, nil
}

func (v vocabulary[T]) String() string {
	names := make([]string, len(v.words))
	for i, w := range v.words {
		names[i] = w.name
	}
	return strings.Join(names, ", ")
}

// The values that the fields of a [Sweep] take, for help text.
var (
	Operations = operations.String()
	Devices    = devices.String()
	Reductions = reductions.String()
	Types      = types.String()
	Algorithms = algorithms.String()
)
