package conformance_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/conformance"
	"github.com/accelkit/accelkit/internal/collective/schedule"
)

func TestEveryAlgorithm(t *testing.T) {
	for _, a := range schedule.Algorithms() {
		t.Run(a.String(), func(t *testing.T) {
			t.Parallel()
			conformance.Test(t, "sim:0,inprocess=1,strict=0,algorithm="+a.String(), only("^collective/(operations|reductions|same-bits)"))
		})
	}
}

func TestComposedCollectives(t *testing.T) {
	without := func(info *driver.Info, f driver.Feature) {
		info.Features = slices.DeleteFunc(slices.Clone(info.Features), func(has driver.Feature) bool { return has == f })
	}
	sums := func(info *driver.Info) {
		info.Collectives = []driver.CollectiveKind{driver.Exchange, driver.Reduce, driver.AllReduce, driver.ReduceScatter, driver.ReduceScatterV}
		info.Reductions = map[driver.Type][]driver.Op{driver.Int32: {driver.Sum}, driver.Float32: {driver.Sum}, driver.Float16: {driver.Sum}}
	}
	for name, c := range map[string]struct {
		cases   string
		declare func(info *driver.Info)
	}{
		"exchanges alone": {"^collective/[^t]", func(info *driver.Info) {
			info.Collectives, info.Reductions = []driver.CollectiveKind{driver.Exchange}, nil
		}},
		"exchanges and no kernels": {"^collective/", func(info *driver.Info) {
			info.Collectives, info.Reductions = []driver.CollectiveKind{driver.Exchange}, nil
			without(info, driver.FeatureKernels)
		}},
		"only all-reduce and no kernels": {"^collective/reductions", func(info *driver.Info) {
			sums(info)
			info.Collectives = []driver.CollectiveKind{driver.AllReduce}
			without(info, driver.FeatureKernels)
		}},
		"exchanges implied": {"^collective/send-receive", func(info *driver.Info) { info.Collectives, info.Reductions = nil, nil }},
		"some sums and no float64": {"^collective/reductions", func(info *driver.Info) {
			sums(info)
			without(info, driver.FeatureFloat64)
		}},
		"some sums and no kernels": {"^collective/reductions", func(info *driver.Info) {
			sums(info)
			without(info, driver.FeatureKernels)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conformance.Test(t, strings.Replace(register(declaring(c.declare)), "strict=0", "strict=1", 1), only(c.cases))
		})
	}
}
