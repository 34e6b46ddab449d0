package adapter_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/accelkit/accelkit/accel/driver"
	"github.com/accelkit/accelkit/accel/status"
	"github.com/accelkit/accelkit/internal/adapter"
	"github.com/accelkit/accelkit/internal/compiler/language"
)

// bare is a driver with no optional interface, whose one device is given.
type bare struct{ device driver.Device }

func (bare) Describe(context.Context) (driver.Description, error) {
	return driver.Description{Keys: []driver.Key{{Name: "speed"}}}, nil
}

func (b bare) Devices(context.Context, driver.Options) ([]driver.Info, error) {
	return []driver.Info{b.device.Info()}, nil
}

func (b bare) Open(context.Context, int, driver.Options, func(error)) (driver.Device, error) {
	return b.device, nil
}

// recorder is a device that notes the kinds of its commands. Its other methods panic.
type recorder struct {
	driver.Device
	info  driver.Info
	kinds []driver.Kind
}

func (r *recorder) Info() driver.Info { return r.info }
func (r *recorder) Health(context.Context) (driver.Health, error) {
	return driver.Health{Objects: 5}, nil
}

func (r *recorder) Submit(_ driver.Handle, commands []driver.Command) {
	for _, c := range commands {
		r.kinds = append(r.kinds, c.Kind)
	}
}

// choosy makes its own graphs and plans, or fails with err.
type choosy struct {
	*recorder
	err error
}

func (c choosy) NewGraph(context.Context, []driver.Command) (driver.Handle, error) { return 7, c.err }
func (c choosy) Plan(context.Context, driver.Operation) (driver.Handle, error)     { return 8, c.err }

func open(t *testing.T, device driver.Device, lost func(error)) adapter.Device {
	d, err := adapter.Wrap(bare{device}).OpenAdapted(t.Context(), 0, driver.Options{}, lost)
	require.NoError(t, err)
	return d
}

func TestWhatADriverLeavesOutIsUnsupported(t *testing.T) {
	d := open(t, &recorder{info: driver.Info{
		Features: []driver.Feature{driver.FeatureSymmetric},
		Missing:  map[driver.Feature]string{driver.FeatureKernels: "install the compiler"},
	}}, nil)
	_, err := d.Load(t.Context(), nil)
	assert.ErrorIs(t, err, status.Unsupported)
	assert.ErrorContains(t, err, "install the compiler")
	_, err = d.NewCommID(t.Context())
	assert.ErrorIs(t, err, status.Unsupported)
	_, err = d.Plan(t.Context(), driver.Operation{})
	assert.ErrorIs(t, err, status.Unsupported)
	_, err = d.Control(t.Context(), "")
	assert.ErrorIs(t, err, status.Unsupported)
	_, err = adapter.Wrap(bare{}).Translate(t.Context(), nil)
	assert.ErrorIs(t, err, status.Unsupported)

	_, err = d.AllocSymmetric(t.Context(), 1, 1)
	assert.ErrorIs(t, err, status.Internal, "a feature that is declared and not implemented is the driver's mistake")
}

func TestKeysAreCheckedAndTheLanguageIsFilledIn(t *testing.T) {
	device := &recorder{info: driver.Info{Features: []driver.Feature{driver.FeatureKernels}}}
	d := adapter.Wrap(bare{device})
	_, err := d.Open(t.Context(), 0, driver.Options{Values: map[string][]string{"sped": {"1"}}}, nil)
	assert.ErrorIs(t, err, status.InvalidArgument)
	infos, err := d.Devices(t.Context(), driver.Options{Values: map[string][]string{"speed": {"1"}}})
	require.NoError(t, err)
	assert.Equal(t, language.Revision, infos[0].KernelLanguage)
	assert.Equal(t, language.Revision, open(t, device, nil).Info().KernelLanguage)
	assert.Zero(t, open(t, &recorder{}, nil).Info().KernelLanguage)
}

func TestAPanicIsAFatalError(t *testing.T) {
	var lost error
	d := open(t, &recorder{}, func(err error) { lost = err })
	_, returned := d.Alloc(t.Context(), 1)
	d.Notify(driver.Notice{})
	for _, err := range []error{returned, lost} {
		require.ErrorContains(t, err, "the driver panicked")
		assert.True(t, status.From(err).Fatal)
		assert.NotEmpty(t, status.From(err).Stderr)
	}
}

func TestAGraphIsEmulatedUnlessTheDriverTakesIt(t *testing.T) {
	expanded := []driver.Kind{driver.Mark, driver.Fill, driver.Copy, driver.Fill, driver.Copy, driver.Hold}
	for name, c := range map[string]struct {
		device  func(*recorder) driver.Device
		want    []driver.Kind
		objects int
	}{
		"no Grapher": {func(r *recorder) driver.Device { return r }, expanded, 6},
		"declined":   {func(r *recorder) driver.Device { return choosy{r, driver.ErrSkip} }, expanded, 6},
		"taken":      {func(r *recorder) driver.Device { return choosy{r, nil} }, []driver.Kind{driver.Mark, driver.Replay, driver.Replay, driver.Hold}, 5},
	} {
		r := &recorder{}
		d := open(t, c.device(r), nil)
		graph, err := d.NewGraph(t.Context(), []driver.Command{{Kind: driver.Fill}, {Kind: driver.Copy}})
		require.NoError(t, err, name)
		replay := driver.Command{Kind: driver.Replay, Graph: graph}
		d.Submit(1, []driver.Command{{Kind: driver.Mark}, replay, replay, {Kind: driver.Hold}})
		assert.Equal(t, c.want, r.kinds, name)
		health, err := d.Health(t.Context())
		require.NoError(t, err)
		assert.Equal(t, c.objects, health.Objects, name)
	}
}

func TestOnlyErrSkipDeclines(t *testing.T) {
	r, broken := &recorder{info: driver.Info{Features: []driver.Feature{driver.FeaturePlans}}}, errors.New("broken")
	_, err := open(t, choosy{r, driver.ErrSkip}, nil).Plan(t.Context(), driver.Operation{})
	assert.ErrorIs(t, err, status.Unsupported)
	d := open(t, choosy{r, broken}, nil)
	_, err = d.Plan(t.Context(), driver.Operation{})
	assert.ErrorIs(t, err, broken)
	_, err = d.NewGraph(t.Context(), nil)
	assert.ErrorIs(t, err, broken)
}
